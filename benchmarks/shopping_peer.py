"""The paper's model as Mesa-Geo is usually written: an object for each agent, deciding in turn.

It has townlab's networks, reward, AWAC update and update frequency, so that the comparison is of
the loop alone. Its stores decide with their network but do not learn, and it keeps no history,
both of which favour it.
"""

from collections import deque

import mesa
import mesa_geo
import shapely
import torch

from townlab.rl.awac import Batch
from townlab.shopping import Simulation, equations


class Store(mesa_geo.GeoAgent):
    def __init__(self, model, geometry, crs, floor_area_m2):
        super().__init__(model, geometry, crs)
        self.floor_area_m2 = floor_area_m2
        self.sales = deque([0.0], maxlen=28)
        self.strategy, self.waited, self.discount = 0, 0, 0.0

    def step(self):
        self.waited += 1
        if self.strategy == 0 or self.waited >= 112:
            flags = [float(self.strategy == each) for each in range(3)]
            state = [self.sales[-1] / 1e3, sum(self.sales) / 1e4, self.discount, *flags]
            self.strategy, self.waited = self.model.choose(self.model.store_actor, state, 3), 0
        self.discount = (0.0, 0.1, 0.3 * (self.waited < 28))[self.strategy]
        self.sales.append(0.0)


class Customer(mesa_geo.GeoAgent):
    def __init__(self, model, geometry, crs, scores, cluster):
        super().__init__(model, geometry, crs)
        self.scores, self.cluster, self.last_trip = scores, cluster, -28

    def observe(self, step):
        return [*self.scores, (self.cluster - 3) / 2, step % 28 // 4 / 2 - 1.5, step % 4 - 1.0]

    def step(self):
        model, earned = self.model, 0.0
        state = self.observe(model.now)
        action = model.choose(model.awac.actor, state, 1 + len(model.stores))
        if action:
            store = model.stores[action - 1]
            km = model.space.distance(self, store) / 1000
            basket = model.random.choice(model.baskets[self.cluster][model.now % 4])
            earned = equations.trip_reward(
                equations.store_pull(store.floor_area_m2, km),
                store.discount * basket,
                model.multipliers[self.cluster][model.now % 28],
                equations.cooldown_penalty(model.now - self.last_trip),
            )
            store.sales[-1] += basket * (1 - store.discount)
            self.last_trip = model.now
        later = self.observe(model.now + 1 + (model.now % 4 == 2))
        model.replay.append((state, action, float(earned) / model.scale, later))


class PerAgentModel(mesa.Model):
    """Starts from the customers, stores and pre-trained networks of a `paper` model."""

    def __init__(self, source: Simulation):
        super().__init__(rng=source.seed)
        crs, typology, reward = source.setup.city.crs, source.setup.typology, source.market.reward
        self.settings, self.now = source.settings, 0
        self.awac, self.store_actor = source.customer_learner.awac, source.store_learner.awac.actor
        self.baskets = typology.baskets.tolist()
        self.multipliers, self.scale = reward.multipliers.tolist(), float(reward.scale[0])
        self.replay = deque(maxlen=source.customer_learner.replay.capacity)
        self.space = mesa_geo.GeoSpace(crs, warn_crs_conversion=False)
        stores, people = source.stores, source.customers
        self.stores = [
            Store(self, shapely.Point(xy), crs, area)
            for xy, area in zip(stores.xy, stores.floor_area_m2.tolist(), strict=True)
        ]
        scores = typology.scores(people.attributes).tolist()
        for xy, row, cluster in zip(people.xy, scores, people.cluster.tolist(), strict=True):
            Customer(self, shapely.Point(xy), crs, row, cluster)
        self.space.add_agents(list(self.agents))

    def choose(self, actor, state, actions):
        if self.random.random() < 0.1:  # about the mean ε of a run's first half
            return self.random.randrange(actions)
        with torch.no_grad():
            return int(actor(torch.tensor(state)).argmax())

    def step(self):
        self.agents_by_type[Store].do("step")
        if self.now % 4 != 3:
            self.agents_by_type[Customer].shuffle_do("step")
        self.now += 1
        if self.now % self.settings.learn_every == 0:
            rows = self.random.choices(self.replay, k=self.settings.batch_size)
            state, action, earned, later = (torch.tensor(each) for each in zip(*rows, strict=True))
            batch = Batch((state,), action, earned, (later,), self.settings.discount_factor)
            self.awac.update(batch, temperature=self.settings.awac_temperature, learning_rate=1e-3)
