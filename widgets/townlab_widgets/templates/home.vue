<template>
  <div class="tl-room tl-served">
    <div class="tl tl-home">
      <header>
        <span class="tl-brand">town<b>lab</b></span>
        <h1>How learning agents shape {{ state.city }}</h1>
        <div class="tl-cities" role="group" aria-label="City">
          <a v-for="[name, query] in state.cities" :key="query" :href="'./' + query"
             :aria-current="query === state.query ? 'page' : null">{{ name }}</a>
        </div>
      </header>
      <nav aria-label="Apps">
        <a v-for="card in state.cards" :key="card.path" :href="card.path + state.query"
           :class="{ 'tl-unable': card.lacking }">
          <img :src="card.poster" alt="">
          <b>{{ card.title }}</b>
          <h2>{{ card.question }}</h2>
          <p>{{ card.lacking || card.blurb }}</p>
        </a>
      </nav>
      <footer>
        <span v-if="state.generated" class="tl-generated">Generated: {{ state.generated }}</span>
        <small>{{ state.credits }}</small>
      </footer>
    </div>
  </div>
</template>
