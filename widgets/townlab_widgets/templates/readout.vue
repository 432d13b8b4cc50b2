<template>
  <div class="tl-readout">
    <div v-if="state.stats.length" class="tl-stats">
      <div v-for="(stat, n) in state.stats" :key="n">
        <b :style="{ '--colour': stat.colour }">{{ stat.value }}</b><span>{{ stat.label }}</span>
      </div>
    </div>
    <small v-if="state.stats_note" class="tl-stats-note">{{ state.stats_note }}</small>
    <section v-for="(card, n) in state.cards" :key="n" :class="card.bars ? 'tl-bars' : 'tl-chart'">
      <h3>{{ card.title }}</h3>
      <template v-if="card.bars">
        <div class="tl-rows">
          <template v-for="bar in card.bars">
            <span :title="bar.label">{{ bar.label }}</span>
            <u><i :style="{ marginLeft: 100 * bar.left + '%', width: 100 * bar.share + '%',
                            background: bar.colour }"></i></u>
            <b>{{ bar.value }}</b>
          </template>
        </div>
        <small v-if="card.note">{{ card.note }}</small>
      </template>
      <template v-else>
        <ul class="tl-names">
          <li v-for="line in card.series.filter(line => line.name)" :key="line.name">
            <i :style="{ borderColor: line.colour, borderTopStyle: line.dashed ? 'dotted' : 'solid' }"></i
            >{{ line.name }}
          </li>
        </ul>
        <div class="tl-plot">
          <small v-for="(tick, k) in card.ticks" :key="k" :style="{ top: tick.at + '%' }"
          >{{ tick.text }}</small>
          <svg viewBox="0 0 100 100" preserveAspectRatio="none" role="img" :aria-label="card.title">
            <line v-for="tick in card.ticks" x1="0" x2="100" :y1="tick.at" :y2="tick.at"/>
            <line v-for="at in card.events" :x1="at" :x2="at" y1="0" y2="100" class="tl-event-line"/>
            <polyline v-for="line in card.series" :points="line.points" :stroke="line.colour"
                      :class="{ 'tl-dashed': line.dashed, 'tl-lone': line.lone }"/>
          </svg>
        </div>
        <div class="tl-axis">
          <small>0</small><small><i>{{ card.note }}</i></small><small>{{ card.end }}</small>
        </div>
      </template>
    </section>
  </div>
</template>
