"use strict";
(() => {
  const { theme, charts } = JSON.parse(document.getElementById("page-data").textContent);
  const waiting = new Set(document.querySelectorAll(".plot"));

  const chosen = (plot) => charts[plot.dataset.chart][plot.closest(".charts").querySelector("select")?.selectedIndex ?? 0];

  // Plotly reads tags, entities, %{fields} and $formulas$ in a title.
  const literal = (text, most) =>
    (text.length > most ? `${text.slice(0, most / 2)}…${text.slice(1 - most / 2)}` : text)
      .replace(/[&<>$%]/g, (mark) => `&#${mark.charCodeAt(0)};`);

  function draw(plot) {
    waiting.delete(plot);
    const { data, layout } = structuredClone(chosen(plot));
    const width = Math.min(plot.clientWidth, layout.width ?? Infinity);
    plot.style.height = `${layout.height}px`;
    plot.style.setProperty("--shape", `${width} / ${layout.height}`);
    plot.style.setProperty("--width", `${width}px`);
    const narrow = width < 400;
    const font = { size: narrow ? 11 : 12 };
    if (narrow) for (const trace of data) if (trace.colorbar) trace.showscale = false;
    if (width > 700) layout.yaxis.ticktext &&= layout.yaxis.ticktext.map((name) => name.replace("<br>", ""));
    const { tickangle, tickvals } = layout.xaxis; // upright names shrink until they no longer overlap
    if (tickangle === -90) layout.xaxis.tickfont = { size: Math.min(11, (width - 150) / tickvals.length) };
    const drawn = Plotly.newPlot(plot, data, { ...layout, width, font, template: theme }, { displayModeBar: false });
    for (const svg of plot.querySelectorAll(".main-svg")) svg.setAttribute("viewBox", `0 0 ${width} ${layout.height}`);
    return drawn;
  }

  // One chart at a time, so that the page answers while the rest are drawn.
  async function drawWaiting() {
    for (const plot of waiting) {
      await draw(plot);
      await new Promise((resume) => setTimeout(resume));
    }
    document.body.dataset.drawn = "all";
  }

  function setUpSlider(form) {
    const counts = JSON.parse(form.dataset.counts);
    const fields = form.elements;
    const own = counts.tp.length - 1; // the counts at the model's own cut-off come after the thousandths
    // Rounded as Python rounds, so that the last digit is the library's.
    const number = (value, least, most = least) => {
      const digits = { minimumFractionDigits: least, maximumFractionDigits: most, roundingMode: "halfEven" };
      return Number.isFinite(value) ? new Intl.NumberFormat("en-US", digits).format(value.toFixed(30)) : "undefined";
    };
    const percent = (share) =>
      Number.isFinite(share) ? `${number(100 * (share < 1 - 1e-9 ? Math.min(share, 0.999) : 1), 1)}%` : "undefined";
    const costs = () => ({ ...counts.costs, fn: fields.miss.valueAsNumber, fp: fields.alarm.valueAsNumber });
    let at = own;

    const options = JSON.parse(form.dataset.options);
    const again = options.command ? document.getElementById("again") : null;
    const asRun = again?.textContent;
    const placeOf = (threshold) => (Math.abs(threshold - counts.start) < 1e-9 ? own : Math.round(1000 * threshold));
    const nameOf = (place) => (place === own ? Number(counts.start.toPrecision(6)) : place / 1000);

    // The page stores no path. Where it still lies in its run's folder, its own address tells where that is.
    const path = decodeURIComponent(location.pathname).replace(/^\/(?=\w:)/, "").split("/").slice(0, -1);
    const atHome = location.protocol === "file:" && !location.host && path.at(-1) === form.dataset.folder;
    const folder = atHome ? path.join("/") : form.dataset.folder;
    const out = folder && `--out ${/^[\w@%+=:,./-]+$/.test(folder) ? folder : `'${folder.replaceAll("'", `'"'"'`)}'`}`;

    function cellsAt(place) {
      const tp = counts.tp[place], fp = counts.fp[place];
      return { tp, fp, fn: counts.positives - tp, tn: counts.negatives - fp };
    }

    function costAt(place) {
      const spent = Object.entries(cellsAt(place)).reduce((sum, [cell, rows]) => sum + rows * costs()[cell], 0);
      const each = spent / (counts.positives + counts.negatives);
      return number(each, each < 100 ? 3 : 0);
    }

    // Theory sets the threshold by the costs. On these rows another can cost less, so both costs are compared as shown.
    function advice(best) {
      if (best === null) return "Give each cost as a number of 0 or more, and at least one above 0.";
      const keep = options.command ? "run" : "add";
      if (best === at) return `These costs call for this threshold. To keep it, ${keep}:`;
      const [there, here] = [best, at].map((place) => Number(costAt(place).replaceAll(",", "")));
      const than = there < here ? "less than this one"
        : there > here ? "more than this one, though a saving found by eye may be luck" : "the same as this one";
      return `These costs call for a threshold of ${nameOf(best)}. On these rows it costs ${costAt(best)} a row: `
        + `${than}. To keep this one, ${keep}:`;
    }

    function byCosts() {
      const { tp, fn, fp, tn } = costs();
      const threshold = (fp - tn) / (fp - tn + fn - tp);
      return form.checkValidity() && threshold >= 0 && threshold <= 1 ? placeOf(threshold) : null;
    }

    function show() {
      const cells = cellsAt(at), { tp, fp } = cells, total = counts.positives + counts.negatives;
      const best = byCosts(), { fn: miss, fp: alarm } = costs();
      for (const [cell, rows] of Object.entries(cells)) fields[cell].value = number(Math.max(rows, 0), 0, 1);
      fields.at.value = nameOf(at);
      fields.own.value = at === own ? " (the model's own)" : "";
      fields.precision.value = tp + fp ? percent(tp / (tp + fp)) : "none called";
      fields.recall.value = percent(tp / counts.positives);
      fields.error.value = percent((fp + cells.fn) / total);
      fields.cost.value = best === null ? "–" : costAt(at);
      fields.suit.disabled = best === null || best === at;
      fields.advice.classList.toggle("warn", best === null);
      fields.advice.value = advice(best);
      const priced = miss !== 1 || alarm !== 1 || counts.costs.tp || counts.costs.tn;
      const prices = priced && options.costs.replace("@MISS@", miss).replace("@ALARM@", alarm);
      const words = [options.command, prices, (best !== at || !priced) && `--threshold ${nameOf(at)}`, options.command && out];
      fields.command.value = best === null ? "" : words.filter(Boolean).join(" ");
      const changed = best !== null && (at !== own || miss !== counts.costs.fn || alarm !== counts.costs.fp);
      if (again) again.textContent = changed ? `# With the slider's costs and threshold\n${fields.command.value}` : asRun;
    }

    function moveTo(place) {
      at = place;
      fields.threshold.value = at === own ? counts.start : at / 1000;
      show();
    }

    form.addEventListener("submit", (event) => event.preventDefault());
    form.addEventListener("input", ({ target }) =>
      moveTo(target === fields.threshold ? placeOf(target.valueAsNumber) : byCosts() ?? at));
    fields.suit.addEventListener("click", () => moveTo(byCosts()));
    fields.restore.addEventListener("click", () => {
      for (const field of [fields.miss, fields.alarm]) field.value = field.defaultValue;
      moveTo(own);
    });
    moveTo(own);
  }

  // A table that is too wide is set as a list for each row, since scrolling would cut its numbers.
  function fitTables() {
    const frames = [...document.querySelectorAll(".scroll")];
    for (const frame of frames) frame.classList.remove("stacked");
    for (const frame of frames.filter((each) => each.scrollWidth > each.clientWidth + 1)) frame.classList.add("stacked");
  }

  fitTables();
  document.addEventListener("toggle", fitTables, true);
  document.querySelectorAll(".slider").forEach(setUpSlider);
  for (const menu of document.querySelectorAll(".charts select")) {
    menu.addEventListener("change", () => menu.closest(".charts").querySelectorAll(".plot").forEach(draw));
  }
  for (const button of document.querySelectorAll(".download")) {
    const plot = button.parentElement.querySelector(".plot");
    button.addEventListener("click", () => {
      const { data, layout } = structuredClone(chosen(plot));
      const choice = plot.closest(".charts").querySelector("select")?.value;
      const filename = [plot.dataset.chart, choice].filter(Boolean).join(" ").replace(/[^\p{L}\p{N}]+/gu, "_");
      const width = Math.max(layout.width ?? 0, 640);
      // Away from the page, the figure must say what it shows.
      const title = {
        text: literal(plot.ariaLabel, width / 8),
        subtitle: { text: literal([document.querySelector("h1").textContent, choice].filter(Boolean).join(" · "), width / 7) },
        font: { size: 14 }, x: 0, xref: "container", y: 1, yref: "container", yanchor: "top", pad: { l: 10, t: 20 },
      };
      const legend = { ...layout.legend, orientation: "v", x: 1.02, xanchor: "left", y: 1, yanchor: "top" };
      const named = data.some((trace) => trace.name && trace.showlegend !== false);
      const margin = { t: layout.xaxis.side === "top" ? 120 : 74 };
      Plotly.downloadImage(
        { data, layout: { ...layout, title, legend, margin, template: theme } },
        { format: "svg", filename, width: width + (named ? 100 : 0), height: layout.height + 90 });
    });
  }

  let width = document.body.clientWidth, timer;
  addEventListener("resize", () => {
    clearTimeout(timer);
    timer = setTimeout(() => {
      if (width === document.body.clientWidth || matchMedia("print").matches) return;
      width = document.body.clientWidth;
      fitTables();
      document.querySelectorAll(".plot").forEach((plot) => waiting.add(plot));
      drawWaiting();
    }, 150);
  });
  let folded = [];
  addEventListener("beforeprint", () => {
    waiting.forEach(draw);
    folded = [...document.querySelectorAll("details:not([open], .long)")];
    for (const fold of folded) fold.open = true;
  });
  addEventListener("afterprint", () => folded.forEach((fold) => (fold.open = false)));
  drawWaiting();
})();
