<template>
  <div class="tl-settings">
    <div class="tl-menu" role="group" aria-label="Preset">
      <span>Preset</span>
      <button v-for="name in state.presets" :key="name"
              :aria-pressed="String(name === state.preset)"
              @click="ask(['preset', name])">{{ name }}</button>
    </div>
    <div v-for="each in state.controls.filter(each => all || each.featured)"
         :key="each.name + state.version" class="tl-control" :data-setting="each.name">
      <label>
        <b>{{ each.label }}<small v-if="each.unit">, {{ each.unit }}</small></b>
        <em :class="{ 'tl-live': each.live }">{{ each.live ? "applies now" : "restarts" }}</em>
        <input v-if="each.kind === 'switch'" type="checkbox" :checked="each.value"
               @change="send(each, $event.target.checked)">
        <select v-else-if="each.kind === 'choice'" @change="send(each, $event.target.value)">
          <option v-if="each.optional" value="" :selected="each.value === ''">{{ automatic(each) }}</option>
          <option v-for="choice in each.choices" :key="choice" :value="choice"
                  :selected="choice === each.value">{{ words(choice) }}</option>
        </select>
        <input v-else :type="each.kind === 'text' ? 'text' : 'number'" :value="each.value"
               :step="each.whole ? 1 : 'any'" :placeholder="each.optional ? automatic(each) : 'none'"
               @change="send(each, $event.target.value)">
      </label>
      <input v-if="each.kind === 'slider' && now(each) !== ''" type="range" min="0" max="100"
             :aria-label="each.label" :value="place(each)" :aria-valuetext="String(now(each))"
             @input="$event.target.parentNode.querySelector('input').value = at(each, $event)"
             @change="send(each, at(each, $event))">
      <p>{{ each.help }}</p>
    </div>
    <button class="tl-more" :aria-expanded="String(all)" @click="all = !all">
      {{ all ? "Show fewer" : `Show all ${state.controls.length} settings` }}
    </button>
  </div>
</template>

<script>
// A range that spans several powers of ten gets a slider that is even in the logarithm.
const shift = each => each.low > 0 ? 0 : 1;
const wide = each => (each.high + shift(each)) / (each.low + shift(each)) >= 100;
const scale = (each, value) => wide(each) ? Math.log(value + shift(each)) : value;

module.exports = {
  data: () => ({ all: false }),
  methods: {
    send(each, value) { this.ask(["change", each.name, value]); },
    words(value) { return { true: "on", false: "off" }[value] ?? String(value).replaceAll("_", " "); },
    // A setting that is left empty has the value that the model chose, if that is known.
    now(each) { return each.value === "" ? each.in_force : each.value; },
    automatic({ in_force: value }) {
      const brief = typeof value === "number" && !Number.isInteger(value) ? +value.toPrecision(3) : value;
      return value === "" ? "auto" : `auto: ${this.words(brief)}`;
    },
    place(each) {
      const [low, high] = [scale(each, each.low), scale(each, each.high)];
      return 100 * (scale(each, this.now(each)) - low) / (high - low);
    },
    at(each, event) {
      const [low, high] = [scale(each, each.low), scale(each, each.high)];
      const scaled = low + (high - low) * event.target.value / 100;
      const value = Number((wide(each) ? Math.exp(scaled) - shift(each) : scaled).toPrecision(2));
      return Math.min(Math.max(each.whole ? Math.round(value) : value, each.low), each.high);
    },
  },
};
</script>
