// Loads lonboard when the map is first drawn. anywidget gives a script two seconds to start, and
// lonboard's can take longer, after which the map would ignore Python without a word.
async function addressOf(gzipped, type) {
  const bytes = new Blob([gzipped]).stream().pipeThrough(new DecompressionStream("gzip"));
  return URL.createObjectURL(await new Response(bytes, { headers: { "Content-Type": type } }).blob());
}

// Changes wait for the page to call `flush` at the end of a frame, or for a quarter of a second.
function redraws() {
  const waiting = new Set();
  let timer;
  function flush() {
    timer = clearTimeout(timer);
    waiting.forEach(redraw => redraw(new Date()));
    waiting.clear();
  }
  function add(redraw) {
    waiting.add(redraw);
    timer ??= setTimeout(flush, 250);
  }
  return { add, flush };
}

// A notebook gets the files with the widget. A page of `townlab app` has asked for them already.
async function load(model) {
  const wasm = model.get("_wasm");
  if (wasm.byteLength) globalThis.townlabWasm = await addressOf(wasm, "application/wasm");
  return import(await addressOf(model.get("_script"), "text/javascript"));
}

// In a notebook the wheel belongs to the page. The map gets it only with Ctrl, as from a pinch.
function shareWheel(el) {
  el.addEventListener("wheel", event => {
    if (!event.ctrlKey && !event.metaKey) event.stopPropagation();
  }, { capture: true, passive: true });
}

// The page places labels and clicks by the view, which reaches Python only once it has settled.
function announceViews({ model, el }) {
  model.on("change:view_state", () => {
    const { longitude, latitude, zoom } = model.get("view_state");
    const detail = [longitude, latitude, zoom];
    el.dispatchEvent(new CustomEvent("townlab-view", { bubbles: true, detail }));
  });
}

export default {
  async render(context) {
    if (context.model.get("_script").byteLength) shareWheel(context.el);
    announceViews(context);
    globalThis.townlabText ??= value => new Option(String(value)).innerHTML;
    globalThis.townlabRedraws ??= redraws();
    globalThis.townlabMap ??= load(context.model);
    return (await globalThis.townlabMap).default.render(context);
  },
};
