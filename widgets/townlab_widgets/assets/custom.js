// Solara puts this file in every page of `townlab app`.

// The map's script loads while the page is still connecting, and only once. See templates/map.js.
globalThis.townlabWasm = `${solara.cdn}/parquet-wasm@0.7.1/esm/parquet_wasm_bg.wasm`;
globalThis.townlabMap = import(`${solara.rootPath}/_townlab/map.js`);

// A link swaps the app within this page, which is several times quicker than loading another.
addEventListener("click", event => {
  const link = event.target.closest(".tl-served :is(header, nav) a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (link.href === location.href) return;
  // Under a base URL, solara.router.push gets either the address or the page wrong.
  history.pushState(null, "", link.href);
  dispatchEvent(new PopStateEvent("popstate"));
});
