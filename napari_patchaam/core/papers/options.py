"""The options of the papers' presets. The docks make their forms from these definitions."""

from typing import Annotated, Literal

from pydantic import Field

from napari_patchaam.core.method import Options

ShapeLevels = Annotated[int, Field(ge=1, le=8, description="Locality levels of the shape model; 1 is plain PCA.")]
AppearanceLevels = Annotated[
    int, Field(ge=1, le=6, description="Locality levels of the appearance model; 1 is plain PCA.")
]
ShapeVariance = Annotated[float, Field(ge=0.5, le=1, description="Share of the shape variance that is kept.")]
AppearanceVariance = Annotated[float, Field(ge=0.5, le=1, description="Share of the appearance variance that is kept.")]
Penalty = Annotated[float, Field(ge=0.01, le=1000, description="How firmly the shape is held to the training shapes.")]
Resolutions = Annotated[int, Field(ge=1, le=5, description="Resolutions, each twice as fine as the one before.")]
Iterations = Annotated[int, Field(ge=1, le=100, description="Most iterations at each resolution.")]
PatchSize = Annotated[int, Field(ge=5, le=21, description="Samples along the side of a patch.")]


class AamOptions(Options):
    patch_size: PatchSize = 7
    resolutions: Resolutions = 4
    iterations: Iterations = 4
    shape_penalty: Penalty = 12
    appearance_variance: AppearanceVariance = 0.9


class PAamOptions(Options):
    features: Literal["ssc", "gray"] = Field(
        "ssc", description="The SSC descriptor on 5×5 patches, or grey values on 11×11."
    )
    shape_levels: ShapeLevels = 1
    appearance_levels: AppearanceLevels = 1
    resolutions: Resolutions = 4
    iterations: Iterations = 6
    shape_penalty: Penalty = 20
    shape_variance: ShapeVariance = 0.99
    appearance_variance: AppearanceVariance = 0.95


class LSsmOptions(PAamOptions):
    shape_levels: ShapeLevels = 5


class LAamOptions(LSsmOptions):
    appearance_levels: AppearanceLevels = 3


class UnleashedOptions(Options):
    beta: float = Field(0.3, ge=0.01, le=0.99, description="β: the weight of the image against the shape prior.")
    rho_floor: float = Field(
        0.04, ge=0, le=1, description="The least √ρ, in RMS radii of the shape. 0 gives the paper's equation 4."
    )
    constraint: Literal["energy", "box", "ellipsoid"] = Field(
        "energy", description="Minimise the energy, or clip the shape as a classical ASM does."
    )
    box_limit: float = Field(3, ge=0.1, le=10, description="The box's half side, in standard deviations.")
    ellipsoid_limit: float = Field(
        1.7, ge=0.1, le=10, description="The ellipsoid's RMS radius per mode, in standard deviations."
    )
    search: Literal["projected", "plain"] = Field(
        "projected", description="Whether the patches' learned variation is projected out of the gradient search."
    )
    schedule: Literal["multi-scale", "coarse-to-fine"] = Field(
        "multi-scale", description="Use all resolutions at once, or one after another."
    )
    patch_size: PatchSize = 15
    resolutions: Resolutions = 4
    iterations: int = Field(30, ge=1, le=200, description="Most iterations in all.")
    level_iterations: int = Field(5, ge=1, le=50, description="Coarse to fine: iterations before the next resolution.")
    shape_variance: ShapeVariance = 0.98
    appearance_variance: AppearanceVariance = 0.98
