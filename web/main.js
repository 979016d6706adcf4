// The build joins these modules into one script, without their imports and `export`s. So names at
// the top level are unique across files, and only this file runs another's code while loading.

import { mountAnswer } from "./answer.js";
import { mountBar, showForemost } from "./bar.js";
import { mountChart } from "./chart.js";
import { page } from "./data.js";
import { mountFlame } from "./flame.js";
import { mountMap } from "./map.js";
import { mountTable } from "./table.js";

mountBar();
mountAnswer();
if (page.processes.length) {
  mountChart();
  mountFlame();
  mountMap();
  mountTable();
  showForemost();
}
document.body.dataset.ready = "";
