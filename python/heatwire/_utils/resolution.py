"""The resolution of figures. The command line needs it before it imports matplotlib."""

DEFAULT_DPI = 150
MIN_DPI = 20  # below this, small text is less than a pixel high, which FreeType rejects
MAX_DPI = 1200  # the most that journals ask for; a figure then takes about 500 MB to draw
