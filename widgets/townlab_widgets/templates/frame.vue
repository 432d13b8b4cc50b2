<template>
  <div class="tl-room" :class="{ 'tl-served': served }">
    <div class="tl tl-app" ref="app" tabindex="-1" data-lm-suppress-shortcuts="true"
         @click="release">
      <header class="tl-head">
        <a v-if="served" class="tl-brand" href="./">town<b>lab</b></a>
        <nav v-if="served" aria-label="Apps">
          <a v-for="[path, title] in state.links" :key="path" :href="path"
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
            <button v-for="name in ['Watch', 'Settings', 'Guide', 'Save']" :key="name"
                    :aria-pressed="String(tab === name)" @click="tab = name">{{ name }}</button>
          </div>
          <div v-show="tab === 'Watch'" class="tl-tab">
            <jupyter-widget :widget="parts.readout"></jupyter-widget>
          </div>
          <div v-if="tab === 'Settings'" class="tl-tab">
            <jupyter-widget :widget="parts.settings"></jupyter-widget>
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
              <kbd>Space</kbd> plays or pauses, <kbd>←</kbd> <kbd>→</kbd> step, and <kbd>R</kbd>
              resets. Tab to the map to move it with the arrows, and <kbd>Enter</kbd> clicks under
              the cross.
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

module.exports = {
  data: () => ({
    tab: "Watch",
    files: [
      ["data", "Data", "The run's tables as CSV files, in a zip"],
      ["gif", "GIF", "The map from the start until now, in this view"],
      ["script", "Python", "A script that repeats this run"],
      ["recipe", "Run", "Settings, seed and your clicks, to replay here"],
    ],
  }),
  computed: {
    served() { return this.state.links.length > 0; },
  },
  mounted() {
    // A page of its own takes every key; in a notebook, only those pressed inside the app.
    this.keyboard = this.served ? window : this.$refs.app;
    this.keyboard.addEventListener("keydown", this.key);
  },
  beforeDestroy() { this.keyboard.removeEventListener("keydown", this.key); },
  methods: {
    release(event) {
      // After a click with the mouse, the next key is meant for the player and not for the button.
      if (event.detail && !event.target.closest("input, select, label")) {
        this.$refs.app.focus({ preventScroll: true });
      }
    },
    key(event) {
      const at = event.target;
      if (event.ctrlKey || event.metaKey || event.altKey || at.matches("input, select")) return;
      if (event.key === " " && at.matches("button, summary")) return;
      if (event.key.startsWith("Arrow") && at.matches(".tl-canvas *")) return;
      const request = KEYS[event.key];
      if (!request) return;
      event.preventDefault();
      this.ask([request]);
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
