# The usual lidR recipe, in its fastest form: Rscript lidr_peer.R CLOUD OUT_DIR WINDOW_M
suppressMessages(library(lidR))
arguments <- commandArgs(trailingOnly = TRUE)
options(lidR.progress = FALSE)
set_lidr_threads(0)

las <- readLAS(arguments[1], select = "xyzcr")
ground <- las
if (!any(las$Classification == 2L)) { # on each square metre's lowest point, which is far quicker than on all
  method <- if (requireNamespace("RCSF", quietly = TRUE)) csf() else pmf(c(3, 12), c(0.3, 1))
  ground <- classify_ground(decimate_points(las, lowest(1)), method, last_returns = FALSE)
}
las <- normalize_height(las, rasterize_terrain(ground, 1, knnidw(), shape = "bbox"))
chm <- rasterize_canopy(las, 0.5, p2r())
tops <- locate_trees(chm, lmf(as.numeric(arguments[3]), hmin = 0.6))
las <- segment_trees(las, silva2016(chm, tops))
crowns <- crown_metrics(las, ~ list(height = max(Z), p95 = quantile(Z, 0.95)), geom = "convex")
sf::st_write(crowns, file.path(arguments[2], "trees.gpkg"), quiet = TRUE)
terra::writeRaster(chm, file.path(arguments[2], "chm.tif"))
cat(nrow(crowns))
