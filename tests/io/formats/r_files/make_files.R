# Writes the test files in this directory: run `Rscript make_files.R` here, in a UTF-8 locale.
wavelengths <- seq(1100, by = 2, length.out = 12)
spc <- outer(1:4, 1:12, function(row, column) row + column / 16)
dimnames(spc) <- list(paste0("S", 1:4), wavelengths)
lab <- data.frame(
  fat = c(1.5, NA, 3.5, 4.5),
  count = c(1L, 2L, NA, 4L),
  train = c(TRUE, FALSE, TRUE, NA),
  site = factor(c("Müller", NA, "Høj", "Müller")),
  day = as.Date("2024-05-01") + 0:3
)

wide <- cbind(lab, spc)
saveRDS(wide, "wide.rds")
saveRDS(wide, "uncompressed.rds", compress = FALSE)
saveRDS(t(spc), "transposed.rds")
saveRDS(data.frame(id = rownames(spc), fat = lab$fat), "references.rds")

soil <- lab
soil$spc <- I(spc)
saveRDS(soil, "matrix_column.rds", compress = "xz")
model <- function(x) x
save(soil, model, file = "workspace.rda", version = 2, compress = "bzip2")
soil$spc <- as.data.frame(spc)
saveRDS(soil, "nested_frame.rds")
soil$spc <- spc
soil$doubled <- 2 * spc
save(soil, file = "two_matrices.RData")

X <- unname(spc)
saveRDS(list(X = X, wavelengths = wavelengths, id = rownames(spc), fat = lab$fat), "list.rds")
X <- t(X)
rownames(X) <- wavelengths
saveRDS(X, "ambiguous.rds")
