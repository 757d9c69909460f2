"use strict";
(() => {
  const on = (type, listener, target = document) => target.addEventListener(type, listener, true);
  const busy = document.getElementById("busy"), lost = document.getElementById("lost");

  // The style sheet holds the notice back for a moment, so that a quick page shows none.
  function working(text) {
    busy.hidden = !text;
    busy.lastElementChild.textContent = text ?? "";
  }
  on("submit", ({ target, submitter }) => {
    if (submitter?.hasAttribute("data-download") || target.matches(".label, .slider")) return;
    working(submitter?.dataset.busy ?? target.dataset.busy ?? "Working…");
  });
  on("click", (event) => {
    const link = event.target.closest("a[href]:not([data-download], [hx-get])");
    if (link?.hash && link.pathname === location.pathname) setTimeout(reveal);
    else if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) working("Working…");
  });
  on("pageshow", () => working(null), window);

  // A link to a control, or an error beside one, opens the fold that holds it.
  function reveal() {
    const target = document.getElementById(location.hash.slice(1)) ?? document.querySelector("[aria-invalid]");
    if (!target?.closest("form")) return;
    target.closest("details")?.setAttribute("open", "");
    target.scrollIntoView({ block: "center" });
    target.focus();
  }
  reveal();

  // A file is sent as soon as it is chosen, or dropped anywhere on the page.
  function send(input) {
    const field = input.closest(".field") ?? input.form;
    field.querySelector(".error")?.remove();
    if (input.files[0].size <= Number(input.dataset.limit)) return input.form.requestSubmit();
    field.append(Object.assign(document.createElement("div"), { className: "error", role: "alert", textContent: input.dataset.tooLarge }));
    input.value = "";
  }
  on("change", (event) => {
    if (event.target.type !== "file") return;
    event.stopPropagation();
    if (event.target.files.length) send(event.target);
  });
  const zone = document.querySelector(".drop");
  for (const type of zone ? ["dragover", "dragleave", "drop"] : []) {
    on(type, (event) => {
      event.preventDefault();
      zone.classList.toggle("over", type === "dragover");
      if (type !== "drop" || !event.dataTransfer.files.length) return;
      const one = new DataTransfer();
      one.items.add(event.dataTransfer.files[0]);
      zone.control.files = one.files;
      send(zone.control);
    });
  }

  let edits = 0;
  on("input", ({ target }) => {
    edits += 1;
    if (target.dataset.for) document.getElementById(target.dataset.for).value = target.value;
    else if (target.nextElementSibling?.dataset.for) target.nextElementSibling.value = target.value;
    target.closest(".label")?.classList.add("unsaved");
  });

  // The settings are drawn again after each change. That must not undo a later one, or close a fold.
  let open = [], focused;
  on("htmx:beforeRequest", ({ detail }) => {
    detail.xhr.edits = edits;
    if (detail.elt.id === "settings") working("Reading…");
    if (detail.elt.matches(".label")) {
      detail.elt.classList.add("unsaved");
      detail.elt.querySelector("output").value = "Saving…";
    }
  });
  on("htmx:beforeSwap", ({ detail }) => {
    if (detail.target.id !== "settings") return;
    if (detail.xhr.edits !== edits) detail.shouldSwap = false;
    open = [...document.querySelectorAll("details[open]")].map((each) => each.id);
    focused = document.activeElement.id;
  });
  on("htmx:afterSwap", ({ target }) => {
    if (target.id !== "settings") return;
    for (const id of open) document.getElementById(id)?.setAttribute("open", "");
    document.getElementById(focused)?.focus({ preventScroll: true }); // htmx tried while its fold was shut
  });
  on("htmx:afterRequest", ({ detail: { xhr, elt, successful } }) => {
    if (busy.textContent.includes("Reading…")) working(null);
    lost.hidden = !(xhr.status === 0 || xhr.status === 403);
    if (!elt.matches(".label")) return;
    const said = elt.querySelector("output"), failed = !successful || "failed" in said.dataset;
    for (const name of ["failed", "unsaved"]) elt.classList.toggle(name, failed);
    if (!successful) said.value = "Not saved. Choose it again.";
  });
  on("beforeunload", (event) => {
    if (!document.querySelector(".label.unsaved")) return;
    event.preventDefault();
    working(null);
  }, window);
})();
