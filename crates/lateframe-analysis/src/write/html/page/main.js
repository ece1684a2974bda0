// The scripts are joined into one module. Each names what it takes from the others as `global`.
/* global runs, select, followAddress, showHeadline, LatencyChart, Histogram,
   showChosen, showBreakdown, showFlames, showFrameTables, showCadence, showTables, showHealth */

followAddress();
showHeadline();
select(runs.length > 0 ? "#frames" : "#no-frames").hidden = false;
if (runs.length > 0) {
  new LatencyChart();
  new Histogram();
  showChosen();
  showBreakdown();
  showFlames();
  showFrameTables();
  showCadence();
}
showTables();
showHealth();
