// Loads lonboard when the map is first drawn. anywidget gives a script two seconds to start, and
// lonboard's can take longer, after which the map would ignore Python without a word.
const unpacked = (bytes, type) =>
  new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")), {
    headers: { "Content-Type": type },
  });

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

async function load(model) {
  globalThis.townlabRedraws = redraws();
  const wasm = model.get("_wasm");
  if (wasm.byteLength) globalThis.townlabWasm = unpacked(wasm, "application/wasm");
  const script = await unpacked(model.get("_script"), "text/javascript").blob();
  return (await import(URL.createObjectURL(script))).default;
}

export default {
  async render(context) {
    globalThis.townlabMap ??= load(context.model);
    return (await globalThis.townlabMap).render(context);
  },
};
