<template>
  <footer class="tl-player" :data-step="state.cursor">
    <button class="tl-play" :aria-label="state.playing ? 'Pause' : 'Play'"
            @click="ask([state.playing ? 'pause' : 'play'])">
      <svg viewBox="0 0 24 24">
        <path :d="state.playing ? 'M6 4h4.5v16H6zM13.5 4H18v16h-4.5z' : 'M7 3.5v17L21 12z'"/>
      </svg>
      {{ state.playing ? "Pause" : "Play" }}
    </button>
    <button @click="ask(['step'])">Step</button>
    <button @click="ask(['reset'])">Reset</button>
    <button :disabled="!state.undo" title="Take back the last edit (Ctrl+Z)"
            @click="ask(['undo'])">Undo</button>
    <button v-if="state.redo" title="Ctrl+Shift+Z" @click="ask(['redo'])">Redo</button>
    <div class="tl-timeline" :style="{ '--done': 100 * state.position / end + '%' }">
      <input type="range" aria-label="Timeline" min="0" :max="end" :value="state.cursor"
             :disabled="!state.position" @input="ask(['seek', $event.target.valueAsNumber])"
             @change="$event.target.value = Math.min($event.target.value, state.position)">
      <i v-for="[step, text] in state.events" :key="step" class="tl-event" :title="text"
         :style="{ '--at': step / end }" @click="ask(['seek', step])"></i>
    </div>
    <div class="tl-menu" role="group" aria-label="Speed">
      <button v-for="speed in state.speeds" :key="speed" :aria-pressed="String(speed === state.speed)"
              @click="ask(['speed', speed])">{{ speed }}</button>
    </div>
    <label class="tl-seed">
      Seed <input type="number" min="0" v-model="seed" @change="ask(['seed', seed])">
    </label>
  </footer>
</template>

<script>
module.exports = {
  data: () => ({ seed: 0 }),
  computed: {
    // Early in a long run, the timeline spans only a little more than what has happened.
    end() {
      const doublings = Math.ceil(Math.log2(Math.max(this.state.position / 280, 1)));
      return Math.max(Math.min(this.state.length, 280 * 2 ** doublings), 1);
    },
  },
  watch: {
    "state.seed"(seed) { this.seed = seed; },
    "state.version"() { this.seed = this.state.seed; },
  },
};
</script>
