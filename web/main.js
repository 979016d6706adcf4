// The build joins these modules into one script, without their imports and `export`s. So names at
// the top level are unique across files, and only this file runs another's code while loading.

import { mountBar, showForemost } from "./bar.js";

mountBar();
// A view is mounted once, in the page's order: it calls addSection(), and then watch().
showForemost();
document.body.dataset.ready = "";
