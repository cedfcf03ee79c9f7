"""What follows from each fault of a game, and how to cure it in Unity and in a Python game."""

from typing import NamedTuple


class Advice(NamedTuple):
    consequence: str
    in_unity: str
    in_python: str

    def text(self, unity: bool) -> str:
        return f"{self.consequence} {self.in_unity if unity else self.in_python}"


_EXPLORE = "start with an easier lesson (curriculum), or add curiosity or demonstrations."

ADVICE = {
    "no_reward": Advice(
        "No way of playing looks better than another, so there is nothing to learn from.",
        "Check that AddReward() or SetReward() is reached, and before EndEpisode(). OnTriggerEnter needs a "
        "Rigidbody, Is Trigger and the right tag. If the goal is only hard to reach, reward progress, "
        + _EXPLORE,
        "Check the reward that step() returns. If the goal is only hard to reach, reward progress, "
        + _EXPLORE,
    ),
    "rare_reward": Advice(
        "The agent learns nothing until it finds a reward by chance, so training may take very long.",
        f"Reward progress towards the goal with AddReward(), {_EXPLORE}",
        f"Reward progress towards the goal in step(), {_EXPLORE}",
    ),
    "ending_pays": Advice(
        "The agent will learn to end its episodes as fast as it can.",
        "Shrink the penalty for each step, as in AddReward(-1f / MaxStep), or raise the penalty before "
        "EndEpisode() above what a whole episode costs.",
        "In step(), shrink the penalty for each step, or raise the one for ending above what a whole episode "
        "costs.",
    ),
    "reward_scale": Advice(
        "A value function learns such targets poorly, and the policy depends on it.",
        "Scale what you pass to AddReward() so that the largest reward is about 1.",
        "Scale the reward in step() so that the largest is about 1.",
    ),
    "observation_scale": Advice(
        "A network learns poorly from inputs that are far from the range -1 to 1.",
        "Divide each value by its maximum before sensor.AddObservation() in CollectObservations().",
        "Divide each value by its maximum before returning it.",
    ),
    "constant_observations": Advice(
        "The agent is blind, so it cannot react to the game.",
        "Check that CollectObservations() overrides the base method and calls sensor.AddObservation(), and "
        "that Space Size in Behavior Parameters is right. Rays need Detectable Tags and colliders to hit, "
        "and a camera needs graphics (env.no_graphics=false).",
        "Build the observation from the game's current state in reset() and step().",
    ),
    "stale_observations": Advice(
        "The agent cannot see what its actions do.",
        "Read the current values in CollectObservations(), and not copies made in OnEpisodeBegin(). If "
        "nothing moves at all, check OnActionReceived().",
        "Build a new observation in step(), instead of returning the one from reset().",
    ),
    "dead_action": Advice(
        "Unless it matters in a situation that this play never reached, the agent cannot use it.",
        "Check that OnActionReceived() reads it and applies it (to a Rigidbody that is not kinematic), that "
        "a sensor shows the result, and that the sizes under Actions in Behavior Parameters are right.",
        "Check that step() applies it, that the observation shows the result, and that action_space fits.",
    ),
    "endless_episodes": Advice(
        "Unless episodes are meant to be longer, a stuck agent stays stuck, and training shows no score.",
        "Set Max Step on the Agent, and call EndEpisode() when it wins or loses.",
        "Return terminated=True when the agent wins or loses, and add a time limit with max_episode_steps or "
        "truncated=True.",
    ),
    "instant_episodes": Advice(
        "Unless that is the whole game, the agent never gets to play it.",
        "Check that OnEpisodeBegin() undoes whatever leads to EndEpisode(), such as a fall or a collision, "
        "and that Max Step is well above the Decision Period.",
        "Check that reset() undoes whatever makes step() return terminated or truncated.",
    ),
    "identical_starts": Advice(
        "The agent can memorize one sequence of moves, and then fails from any other start.",
        "Randomize positions in OnEpisodeBegin(), and do not call Random.InitState() there.",
        "Randomize the start in reset(), and seed the random number generator only when a seed is passed.",
    ),
    "uneven_areas": Advice(
        "The policy must learn each area separately, and may fail anywhere else.",
        "In CollectObservations(), use transform.localPosition or positions relative to the agent, and not "
        "transform.position.",
        "Observe positions relative to the area or to the agent.",
    ),
    "short_horizon": Advice(
        "Early decisions get almost no credit for it.",
        "Raise the Decision Period of the Decision Requester, or reward progress on the way.",
        "Repeat each action for several steps, or reward progress on the way.",
    ),
    "not_finite": Advice(
        "Training stops at the first such value.",
        "Look for a division by zero, such as by a distance or a speed, in CollectObservations() and before "
        "AddReward(), and for physics that explodes.",
        "Look for a division by zero, or a logarithm or root of a negative number, in reset() and step().",
    ),
    "no_decisions": Advice(
        "There is nothing to train.",
        "In Behavior Parameters, set Behavior Type to Default. Add a Decision Requester or call "
        "RequestDecision(), keep the agent enabled, and turn on Run In Background in Player Settings.",
        "Check that reset() puts at least one agent into the game.",
    ),
}
