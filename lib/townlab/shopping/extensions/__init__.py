"""What townlab adds to the paper's model.

rules.py           selects the reward, the inputs and the choice rule from the settings
habit_market.py    the estimated reward, which is the default, and a market with habits
habit_start.py     that market at step 0: the fit, and everyone's first habits
habit_learning.py  AWAC's actor as a correction to the estimated model
need.py            the need-based reward
store_aware.py     inputs that describe each store, so that a policy can choose a new one
choice_rules.py    sampling from the policy, and trial trips
past_stores.py     learning from a log in which the stores were not today's
user_rules.py      a user's own reward, inputs or choice rule
policy.py          a trained policy as a file, and the policies that ship with townlab
"""
