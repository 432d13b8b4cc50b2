<template>
  <main class="tl-main" :data-frame="state.frame">
    <div class="tl-now">
      <h2>{{ state.when }}</h2>
      <p>{{ state.caption }}</p>
    </div>
    <div class="tl-map" ref="map">
      <div class="tl-canvas" @keydown.enter="ask(['click', 0, 0])"
           @pointerdown.capture="down = [$event.clientX, $event.clientY]" @click.capture="click">
        <jupyter-widget v-if="parts.map" :widget="parts.map"></jupyter-widget>
      </div>
      <span class="tl-cross" aria-hidden="true">+</span>
      <b v-for="(title, n) in state.titles" :key="n" class="tl-title"
         :style="{ left: title.x + 'px', top: title.y + 'px', '--colour': title.colour }"
      >{{ title.text }}</b>
      <div class="tl-corner">
        <button title="Show the whole city" @click="ask(['fit'])">Fit</button>
        <button v-if="!state.titles.length" :aria-pressed="String(streets)"
                title="A street map from OpenFreeMap, which needs a network"
                @click="streets = !streets">Streets</button>
      </div>
      <div v-if="state.scale" class="tl-scale" :style="{ width: state.pixels + 'px' }">
        {{ state.scale }}
      </div>
      <div v-if="state.busy" class="tl-notice" role="status">{{ state.busy }}…</div>
      <div v-else-if="state.problem" class="tl-notice tl-problem" role="alert">
        <span>{{ state.problem }}</span><button @click="ask(['dismiss'])">Close</button>
      </div>
    </div>
    <ul class="tl-legend" aria-label="Legend">
      <li v-for="key in state.legend" :key="key.label">
        <template v-if="key.shape === 'ramp'">
          {{ key.label }} <small>{{ key.ends[0] }}</small>
          <i class="tl-ramp" :style="{ background: `linear-gradient(90deg, ${key.colours})` }"></i>
          <small>{{ key.ends[1] }}</small>
        </template>
        <template v-else>
          <i v-for="colour in key.colours" :class="'tl-' + key.shape" :style="{ color: colour }"></i>
          {{ key.label }}
        </template>
      </li>
    </ul>
    <div v-if="state.menus.length || !state.frame" class="tl-menus">
      <div v-for="menu in state.menus" :key="menu.name" :class="'tl-menu tl-menu-' + menu.name"
           role="group" :aria-label="menu.label">
        <span>{{ menu.label }}</span>
        <select v-if="menu.name !== 'view' && menu.choices.length > 4" :aria-label="menu.label"
                @change="ask(['choose', menu.name, $event.target.value])">
          <option v-for="[name, label] in menu.choices" :key="name" :value="name"
                  :selected="name === menu.chosen">{{ label }}</option>
        </select>
        <button v-else v-for="[name, label] in menu.choices" :key="name"
                :aria-pressed="String(name === menu.chosen)"
                @click="ask(['choose', menu.name, name])">{{ label }}</button>
      </div>
      <div v-if="state.switches && state.switches.length" class="tl-menu tl-menu-tool tl-switches">
        <span>Switch</span>
        <button v-for="each in state.switches" :key="each.name" :title="each.help"
                :aria-pressed="String(each.value)" @click="ask(['change', each.name, !each.value])"
        >{{ each.label }} {{ each.value ? "on" : "off" }}</button>
      </div>
    </div>
  </main>
</template>

<script>
module.exports = {
  data: () => ({ streets: false, down: [0, 0] }),
  watch: {
    // The next picture is sent only once this one is on its way to the screen.
    "state.frame"() {
      if (window.townlabRedraws) window.townlabRedraws.flush();
      requestAnimationFrame(() => this.ask(["seen"]));
    },
    "state.titles.length"(count) { if (count) this.streets = false; },
    streets(wanted) { this.ask(["basemap", wanted]); },
  },
  methods: {
    // The map's own click is lost when a busy computer is slow between press and release.
    click({ clientX: x, clientY: y }) {
      const box = this.$refs.map.getBoundingClientRect();
      if (Math.hypot(x - this.down[0], y - this.down[1]) > 5) return;
      this.ask(["click", x - box.left - box.width / 2, y - box.top - box.height / 2]);
    },
  },
  mounted() {
    this.sizes = new ResizeObserver(([{ contentRect: { width, height } }]) => {
      clearTimeout(this.resizing);
      const wait = this.parts.map ? 200 : 0;
      if (width && height) this.resizing = setTimeout(() => this.ask(["size", width, height]), wait);
    });
    this.sizes.observe(this.$refs.map);
  },
  beforeDestroy() { this.sizes.disconnect(); },
};
</script>
