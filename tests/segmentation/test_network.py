import pytest
import torch

from segmentation.network.adabn import AdaBN, moments_of
from segmentation.network.dimensions import from_blocks, to_blocks
from segmentation.network.unet import TILE, AdaptiveUNet, NetworkInput
from segmentation.plans import Architecture, Fusion, Prior


def shaken(module):
    torch.manual_seed(0)
    with torch.no_grad():
        for parameter in module.parameters():
            parameter += 0.3 * torch.randn_like(parameter)
    return module.eval()


def logits(network, x, codes, tiles=None, slots=None):
    slots = slots or [(image, 0) for image in range(len(x))]
    return network(NetworkInput(x, codes, tiles, torch.tensor(slots)))


def fusing(kind):
    design = Architecture(
        widths=(4, 6),
        stem=2,
        statistics="stored",
        prior=Prior(kind="contrast", widths=(4, 4)),
        fusion=Fusion(kind=kind, width=6),
    )
    return shaken(
        AdaptiveUNet(design, dimensions=3, channels=1, segments=2, inputs=("a", "b", "c"))
    )


def test_adabn_is_the_paper_s_formula():
    layer = shaken(AdaBN(3, code_size=4))
    x, code = 5 + 2 * torch.randn(2, 3, 6, 7), torch.randn(2, 4)
    sigma, mu = (part[..., None, None] for part in (code @ layer.style / 4).chunk(2, dim=1))
    standard = torch.nn.functional.instance_norm(x)
    expected = (
        layer.gamma[:, None, None] * ((1 + sigma) * standard + mu) + layer.beta[:, None, None]
    )
    assert torch.allclose(layer(x, code, moments_of(x)), expected, atol=1e-5)


def test_blocks_are_neighbouring_pixels_and_can_be_undone():
    x = torch.randn(2, 3, 4, 6, 8)
    blocks = to_blocks(x, 2)
    assert set(blocks[0, :, 0, 0, 0].tolist()) == set(x[0, :, :2, :2, :2].flatten().tolist())
    assert torch.equal(from_blocks(blocks, 2), x)


@pytest.mark.parametrize("dimensions", [2, 3])
@pytest.mark.parametrize("statistics", ["first-block", "every-layer", "stored"])
@pytest.mark.parametrize(("stem", "skips"), [(1, "concatenate"), (2, "add")])
def test_an_image_gives_the_same_alone_or_beside_another_but_not_under_its_code(
    dimensions, statistics, stem, skips
):
    prior = Prior(widths=(4, 4), side=4)
    design = Architecture(widths=(4, 6), stem=stem, skips=skips, statistics=statistics, prior=prior)
    network = shaken(AdaptiveUNet(design, dimensions=dimensions, channels=2, segments=3))
    x, code = torch.randn(2, 2, *[8] * dimensions), torch.randn(2, 4)
    tiles = torch.randn(2, 9, 2, *[TILE * stem] * dimensions)

    alone = logits(network, x[:1], code[:1], tiles[:1])

    assert alone.shape == (1, 3, *x.shape[2:])
    assert torch.allclose(alone, logits(network, x, code, tiles)[:1], atol=1e-3)
    assert not torch.allclose(alone, logits(network, x[:1], code[1:], tiles[:1]), atol=1e-2)


def test_the_first_block_undoes_a_change_of_contrast():
    network = shaken(
        AdaptiveUNet(Architecture(widths=(4, 4)), dimensions=2, channels=1, segments=1)
    )
    x, code, tiles = torch.randn(1, 1, 8, 8), torch.zeros(1, 0), torch.randn(1, 50, 1, TILE, TILE)
    assert torch.allclose(
        logits(network, x, code, tiles), logits(network, 9 * x, code, 9 * tiles), atol=1e-2
    )


@pytest.mark.parametrize("kind", ["adabn", "channels"])
def test_a_study_gives_the_same_in_any_order_and_beside_another(kind):
    network, x, codes = fusing(kind), torch.randn(3, 1, 8, 8, 8), torch.randn(3, 4)
    alone = logits(network, x[:2], codes[:2], slots=[(0, 0), (0, 2)])
    beside = logits(network, x.flip(0), codes.flip(0), slots=[(1, 1), (0, 2), (0, 0)])
    assert torch.allclose(alone, beside[:1], atol=1e-3)
    assert not torch.allclose(alone, logits(network, x[:1], codes[:1]), atol=1e-2)


def test_only_its_code_tells_the_shared_layer_which_series_is_which():
    network, x, codes = fusing("adabn"), torch.randn(2, 1, 8, 8, 8), torch.randn(2, 4)
    right = logits(network, x, codes, slots=[(0, 0), (0, 1)])
    assert torch.equal(right, logits(network, x, codes, slots=[(0, 1), (0, 0)]))
    swapped = logits(network, x, codes.flip(0), slots=[(0, 0), (0, 1)])
    assert not torch.allclose(right, swapped, atol=1e-2)
