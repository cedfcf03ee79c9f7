import numpy as np

from mlrl.core.specs import ActionSpec, BehaviorSpec, Sensor
from mlrl.core.steps import Steps
from mlrl.diagnosis.transitions import TransitionRecorder, stacked_values


def test_steps_are_linked_by_agent_and_episode():
    recorder = TransitionRecorder(BehaviorSpec((Sensor((1,)),), ActionSpec(1)))

    def add(agents, obs, began=(), **columns):
        recorder.add(Steps.of(agents, [np.float32(obs)[:, None]], **columns), np.array(began))

    add([7, 3, 9], [70, 30, 90], began=[7, 3])  # Agent 9 began before the recording.
    add([7, 9], [71, 91], reward=[1, 5], group_reward=[10, 0])
    add([3, 3, 7], [31, 40, 72], began=[3], reward=[2, 99, 3], terminated=[1, 0, 0])
    add([3, 7], [41, 80], began=[7], reward=[4, 99])  # Agent 7 was reset without an ending.
    data = recorder.transitions()
    assert data.obs.ravel().tolist() == [30, 40, 70, 71]
    assert data.next_obs.ravel().tolist() == [31, 41, 71, 72]
    assert data.episode.tolist() == [0, 1, 2, 2]
    assert data.age.tolist() == [0, 0, 0, 1]
    assert data.episodes.score.tolist() == [2, 4, 14]
    assert data.episodes.ended.tolist() == [True, False, False]


def test_a_move_of_one_pixel_shows_in_the_summary_of_an_image():
    recorder = TransitionRecorder(BehaviorSpec((Sensor((1, 84, 84), dtype="uint8"),), ActionSpec(1)))
    for time, column in enumerate((10, 11, 11)):
        image = np.zeros((1, 1, 84, 84), np.uint8)
        image[..., 5, column] = 255
        recorder.add(Steps.of([0], [image]), np.array([] if time else [0]))
    data = recorder.transitions()
    assert data.obs.shape == (2, 32)
    assert (data.obs != data.next_obs).any(axis=1).tolist() == [True, False]


def test_older_frames_of_a_stacked_sensor_are_found():
    stacked = np.array([[0, 0, 0, 0, 1, 2], [0, 0, 1, 2, 3, 4], [1, 2, 3, 4, 5, 6]])
    assert stacked_values(stacked[:-1], stacked[1:]) == 4
    assert stacked_values(stacked[:-1, 4:], stacked[1:, 4:]) == 0
