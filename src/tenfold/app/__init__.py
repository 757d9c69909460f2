"""`tenfold app`: the whole job in a browser. It computes no number and words no finding."""
