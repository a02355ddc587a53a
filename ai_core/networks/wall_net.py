"""A network that reads the wall of a straightened vessel: its plaque and its stents."""

from ai_core.networks.profile_net import ProfileNet


class WallNet(ProfileNet):
    """(batch, 2, even number of points, 28, 28) -> (batch, 9, points), in the order of `grading.wall.Wall`.

    It has the profile network's body, with a second input for attenuation in true HU.
    """

    CHANNELS = 2
    TYPICAL_AND_SCALE = (
        *((-3, 1), (0, 0.1), (0.05, 0.02)),  # a stent's logit, the stenosis inside it, and the error to expect
        *((1, 0.05), (-3, 1), (-3, 1)),  # remodelling, and logits for low attenuation and spotty calcium
        *((0.5, 1), (0, 0.5)),  # non-calcified and low-attenuation area
        (0, 1),  # calcified area
    )

    @classmethod
    def starting_from(cls, profile: ProfileNet) -> WallNet:
        """With all that the profile network has learnt about lumen, blur and blooming."""
        network = cls()
        state = network.state_dict()
        for name, learnt in profile.state_dict().items():
            if not name.startswith(("head", "quality")):
                state[name].zero_()[tuple(map(slice, learnt.shape))] = learnt
        return network
