"""Which design each of a bundle's networks has, and how it gets its weights."""

from safetensors import SafetensorError
from safetensors.torch import load
from torch import nn

from ai_core.errors import UnsuitableInput
from ai_core.models.bundle import Bundle, Network
from ai_core.networks.convmixer import ConvMixer
from ai_core.networks.multi_task import MultiTaskNet
from ai_core.networks.profile_net import ProfileNet
from ai_core.networks.vessel_net import VesselNet
from ai_core.networks.wall_net import WallNet

DESIGNS: dict[Network, type[nn.Module]] = {
    Network.VESSELS: VesselNet,
    Network.PROFILE: ProfileNet,
    Network.CONVMIXER: ConvMixer,
    Network.MULTI_TASK: MultiTaskNet,
    Network.WALL: WallNet,
}


def restored[Module: nn.Module](network: Module, kind: Network, bundle: Bundle) -> Module:
    try:
        network.load_state_dict(load(bundle.weights[kind]))
    except (RuntimeError, SafetensorError) as error:
        raise UnsuitableInput(
            "bad_model",
            f"The {kind} network in {bundle.folder} (format {bundle.manifest.format}) does not have this release's "
            'design, so torch can neither run nor train it. The engine "onnx" needs no design.',
        ) from error
    return network
