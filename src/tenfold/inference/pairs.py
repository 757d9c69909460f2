from tenfold.inference.paired import LEVEL as LEVEL  # TEMP
