"""Tables of cells: their files, their headers and the role of each column."""
