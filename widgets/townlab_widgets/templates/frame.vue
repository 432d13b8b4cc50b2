<template>
  <div class="tl-room" :class="{ 'tl-served': served }">
    <div class="tl tl-app" ref="app" tabindex="-1" data-lm-suppress-shortcuts="true"
         @click.capture="click" @change="changed" @pointerdown.capture="byPointer = true">
      <header class="tl-head">
        <a v-if="served" class="tl-brand" :href="'./' + state.query">town<b>lab</b></a>
        <nav v-if="served" aria-label="Apps">
          <a v-for="[path, title] in state.links" :key="path" :href="path + state.query"
             :aria-current="path === state.app ? 'page' : null">{{ title }}</a>
        </nav>
        <span v-else class="tl-brand"><b>{{ state.title }}</b></span>
        <div v-if="state.scenes.length > 1 && !state.lacking" class="tl-scenes" role="group"
             aria-label="Scene">
          <button v-for="[name, label] in state.scenes" :key="name"
                  :aria-pressed="String(name === state.scene)"
                  @click="ask(['scene', name])">{{ label }}</button>
        </div>
        <span class="tl-city">{{ state.city }}</span>
        <span v-if="state.generated" class="tl-generated" :title="state.generated">
          Generated: {{ state.generated }}
        </span>
      </header>

      <div v-if="state.lacking" class="tl-lacking" role="alert">
        <h2>This app cannot run on {{ state.city }}</h2>
        <p>{{ state.lacking }}</p>
        <p>The sample city montreal has everything that the four apps need.</p>
      </div>
      <template v-else>
        <jupyter-widget :widget="parts.picture"></jupyter-widget>
        <aside class="tl-side">
          <div class="tl-tabs" role="group" aria-label="Panel">
            <button v-for="name in ['Watch', 'Settings', 'Notes', 'Guide', 'Save']" :key="name"
                    :aria-pressed="String(tab === name)" @click="tab = name">{{ name }}</button>
          </div>
          <div v-show="tab === 'Watch'" class="tl-tab">
            <jupyter-widget :widget="parts.readout"></jupyter-widget>
          </div>
          <div v-if="tab === 'Settings'" class="tl-tab">
            <jupyter-widget :widget="parts.settings"></jupyter-widget>
          </div>
          <div v-if="tab === 'Notes'" class="tl-tab tl-guide" tabindex="0">
            <h3>About this run</h3>
            <ul><li v-for="line in state.notes">{{ line }}</li></ul>
            <p v-if="!state.notes.length">It has no notes so far.</p>
            <h3 v-if="state.city_notes.length">About the city's files</h3>
            <ul><li v-for="line in state.city_notes">{{ line }}</li></ul>
          </div>
          <div v-if="tab === 'Guide'" class="tl-tab tl-guide" tabindex="0">
            <h3>What it is</h3>
            <p>{{ state.guide.about }}</p>
            <h3>Things to notice</h3>
            <ul><li v-for="line in state.guide.notice" :key="line">{{ line }}</li></ul>
            <h3>Things to try</h3>
            <ul><li v-for="line in state.guide.attempt" :key="line">{{ line }}</li></ul>
            <h3>Keys</h3>
            <p>
              <kbd>Space</kbd> plays or pauses, <kbd>←</kbd> <kbd>→</kbd> step, <kbd>R</kbd>
              resets, and <kbd>Ctrl+Z</kbd> undoes an edit. Tab to the map to move it with the
              arrows, and <kbd>Enter</kbd> clicks under the cross.
              <template v-if="!served">The wheel zooms the map while you hold <kbd>Ctrl</kbd>.</template>
            </p>
          </div>
          <div v-if="tab === 'Save'" class="tl-tab tl-save">
            <button v-for="[kind, title, words] in files" :key="kind" @click="ask(['export', kind])">
              <b>{{ title }}</b><span>{{ words }}</span>
            </button>
            <button @click="$refs.file.click()">
              <b>Replay a saved run…</b><span>A run.json, or a command's summary.json</span>
            </button>
            <input ref="file" type="file" accept=".json" hidden @change="replay">
          </div>
        </aside>
        <jupyter-widget :widget="parts.bar"></jupyter-widget>
      </template>
    </div>
  </div>
</template>

<script>
// A presenter's clicker sends Page Down and Page Up.
const KEYS = {
  " ": "toggle", ArrowRight: "step", PageDown: "step", ArrowLeft: "back", PageUp: "back",
  r: "reset", R: "reset",
};
const TYPED_IN = "input:is([type=text], [type=number])";

module.exports = {
  data: () => ({
    tab: "Watch",
    byPointer: false,  // whether the mouse, and not the Tab key, last moved the focus
    files: [
      ["data", "Data", "The run's tables as CSV files, in a zip"],
      ["gif", "GIF", "The map from the start to this step, in this view"],
      ["script", "Python", "A script that ends on the numbers on screen"],
      ["recipe", "Run", "Settings, seed and your clicks, to replay here"],
    ],
  }),
  computed: {
    served() { return this.state.links.length > 0; },
  },
  mounted() {
    // A page of its own takes every key; in a notebook, only those pressed inside the app.
    this.keyboard = this.served ? window : this.$refs.app;
    this.keyboard.addEventListener("keydown", this.key, true);
  },
  beforeDestroy() { this.keyboard.removeEventListener("keydown", this.key, true); },
  methods: {
    release() { this.$refs.app.focus({ preventScroll: true }); },
    click(event) {
      const at = event.target;
      // The second click of a double-click would take back the first.
      if (event.detail > 1 && at.closest(".tl-play, .tl-switches, [type=checkbox]")) {
        event.preventDefault();
        event.stopPropagation();
      }
      if (at.closest(".tl-caveat")) this.tab = "Notes";
      if (event.detail && !at.closest("input, select, label")) this.release();
    },
    changed(event) {
      if (this.byPointer && document.activeElement === event.target) this.release();
    },
    // A control keeps a key only while it is typed in, or if the Tab key led to it.
    keeps(at, key) {
      if (key.startsWith("Page")) return false;
      if (at.matches(TYPED_IN)) return key !== " " || at.type === "text";
      if (this.byPointer) return false;
      if (key === " ") return at.matches("button, select, [type=checkbox]");
      return at.matches("select") || key.startsWith("Arrow") && at.matches(".tl-canvas *, .tl-control *");
    },
    key(event) {
      const at = event.target, command = event.ctrlKey || event.metaKey;
      // JupyterLab gets its own shortcuts, but no single letter: those would cut or change the cell.
      const isJupyters = command || event.altKey || event.shiftKey && event.key === "Enter";
      this.$refs.app.toggleAttribute("data-lm-suppress-shortcuts", !isJupyters);
      if (event.key === "Tab") this.byPointer = false;
      let request = isJupyters || this.keeps(at, event.key) ? null : KEYS[event.key];
      if (command && event.key.toLowerCase() === "z" && !at.matches(TYPED_IN)) {
        request = event.shiftKey ? "redo" : "undo";
      }
      if (!request) return;
      event.preventDefault();
      event.stopPropagation();
      if (this.byPointer || at.matches(TYPED_IN)) this.release();
      if (!event.repeat || request === "step" || request === "back") this.ask([request]);
    },
    async replay(event) {
      const file = event.target.files[0];
      if (file) this.ask(["replay", await file.slice(0, 1000001).text()]);
      event.target.value = "";
      this.tab = "Watch";
    },
    jupyter_save(name, buffers) {
      const link = document.createElement("a");
      link.href = URL.createObjectURL(new Blob(buffers));
      link.download = `townlab-${this.state.app}-${name}`;
      link.click();
      setTimeout(() => URL.revokeObjectURL(link.href), 60000);
    },
  },
};
</script>
