"""How closely annotators are checked, and when they are paused."""

from typing import Self

from pydantic import Field, model_validator

from robot_flywheel.schema import Frozen


class QualitySettings(Frozen):
    experts: tuple[str, ...] = Field(
        default=(),
        description="Annotators whose labels are the gold answers and settle disputes.",
    )
    adjudication_budget: int = Field(
        10, ge=0, description="The most doubtful labels that an expert is asked about in a cycle."
    )
    gold_share: float = Field(
        default=0.02, ge=0.02, le=1, description="The share of a batch that is hidden gold items."
    )
    watch_gold_share: float = Field(
        default=0.15,
        ge=0.02,
        le=1,
        description="The share of gold items while an annotator is new or suspect.",
    )
    overlap_share: float = Field(
        default=0.1, ge=0, le=1, description="The share of a batch that two people label."
    )
    min_agreement: float = Field(
        default=0.667,
        ge=0,
        lt=1,
        description="Pause when Krippendorff's alpha on outcome is shown to be under this.",
    )
    min_overlap: int = Field(
        default=20, ge=2, description="Episodes with two labels needed before alpha can pause."
    )
    sound_error: float = Field(
        default=0.05, gt=0, lt=0.5, description="The share of wrong labels that is acceptable."
    )
    faulty_error: float = Field(
        default=0.35,
        gt=0,
        le=0.5,
        description="The share of wrong labels at which an annotator should be paused quickly.",
    )
    pause_evidence: float = Field(
        default=5.8,
        gt=0,
        description="The log likelihood ratio, faulty against sound, that pauses an annotator. "
        "Raise it for fewer false pauses and slower catches.",
    )
    probation_checks: int = Field(
        default=20,
        ge=0,
        description="Checks that a new or reinstated annotator needs before counting as sound.",
    )
    recalibration_items: int = Field(
        default=10, ge=1, description="Gold items in a paused annotator's recalibration batch."
    )
    recalibration_accuracy: float = Field(
        default=0.9,
        gt=0,
        le=1,
        description="The share of those items that the annotator must get right.",
    )
    boundary_tolerance_frames: int = Field(
        default=5, ge=0, description="How far apart two segment boundaries may be and still agree."
    )
    keypoint_tolerance_px: float = Field(
        default=3, gt=0, description="How far apart two marks of a keypoint may be and still agree."
    )

    @model_validator(mode="after")
    def _faulty_is_worse(self) -> Self:
        if self.faulty_error <= self.sound_error:
            raise ValueError(
                f"faulty_error is {self.faulty_error}. Set it above sound_error, {self.sound_error}"
            )
        return self

    @property
    def expert_keys(self) -> frozenset[str]:
        """The experts as `Label.judgement` spells them."""
        return frozenset(" ".join(name.split()).casefold() for name in self.experts)
