// The scripts are joined into one module. Each names what it takes from the others as `global`.
/* global runs, select, showHeadline, LatencyChart, Histogram, showChosen, showBreakdown,
   showFlames, showFrameTables, showCadence, showTables, showHealth */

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
