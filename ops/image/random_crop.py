"""A random crop that keeps part of an object, for data augmentation."""

from ..base import *
from ..random.seeded import SeedsFirst
from ..random.uniformity import allowance, own_generator

Interval = Annotated[tuple[float, ...], POSITIVE]
_TRIALS = 500
_SLACK = 1e-6
"""For a share that a kernel computes in float32."""


def _area(sizes: Array) -> Array:
    return double(np.maximum(sizes, 0)).prod(-1)


@attrs.frozen(eq=False)
class _Scene:
    """An image's height and width, its objects as two corners in pixels, and how much of one a crop needs."""

    size: Array
    objects: Array
    covered: float

    @classmethod
    def of(cls, image_size: Array, boxes: Array, covered: float) -> "_Scene":
        """With no box, the whole image is the object."""
        size = image_size[:2].astype(np.int64)
        corners = cast(boxes if boxes.size else [0, 0, 1, 1], dtypes.float32).reshape(-1, 2, 2)
        require(((size > 0) & (size < 2**31)).all(), f"the image's sizes must be in [1, 2**31), not {size}")
        require(((corners >= 0) & (corners <= 1)).all(), "a box's coordinates must be in [0, 1]")
        require((corners[:, 0] < corners[:, 1]).all(), "a box must end after it begins")
        require(0 <= covered <= 1, f"`min_object_covered` must be in [0, 1], but is {covered}")
        return cls(size, (corners * size.astype(np.float32)).astype(np.int64), covered)

    def is_kept_by(self, crop: Array, slack: float = 0) -> bool:
        begin, end = self.objects[:, 0], self.objects[:, 1]
        whole, inside = _area(end - begin), _area(np.minimum(end, crop[1]) - np.maximum(begin, crop[0]))
        return bool(((whole > 0) & (inside >= (self.covered - slack) * whole)).any())


@register
class SampleDistortedBoundingBoxV2(SeedsFirst):
    """A random crop, as `begin` and `size` for `Slice`, and as a box (top, left, bottom, right) in [0, 1].

    Its width over its height is in `aspect_ratio_range` but for rounding, its share of the image is in
    `area_range`, and it holds `min_object_covered` of one of the boxes. If `max_attempts` find no such
    crop, it is the whole image.
    """

    aspect_ratio_range: Interval = (0.75, 1.33)
    area_range: Annotated[Interval, must("be at most 1", lambda share: share <= 1)] = (0.05, 1.0)
    max_attempts: PositiveInt = 100
    use_image_if_no_bounding_boxes: bool = False

    dtypes = (dtypes.uint8, *SIGNED)
    longest_axis = 40  # each attempt meets each box

    def validate(self) -> None:
        for name, ends in ("aspect_ratio_range", self.aspect_ratio_range), ("area_range", self.area_range):
            require(len(ends) == 2 and ends[0] < ends[1], f"`{name}` must be (low, high), but is {ends}")

    def infer(self, image_size: MetaTensor, bounding_boxes: MetaTensor, _: MetaTensor) -> Any:
        require_shape((3,), image_size=image_size)
        require_shape((UNKNOWN, UNKNOWN, 4), bounding_boxes=bounding_boxes)
        has_boxes = self.use_image_if_no_bounding_boxes or bounding_boxes.size != 0
        require(has_boxes, "there are no boxes, and `use_image_if_no_bounding_boxes` is off")
        return image_size, image_size, MetaTensor(dtypes.float32, (1, 1, 4))

    def compute(self, image_size: Array, bounding_boxes: Floats, min_object_covered: Scalar) -> Any:
        scene = _Scene.of(image_size, bounding_boxes, min_object_covered)
        allowed().check_elements(self.max_attempts, "the attempts")
        found = self.crops(self.generator(), scene.size, self.max_attempts)
        begin, end = next(filter(scene.is_kept_by, found), (0 * scene.size, scene.size))
        box = np.concatenate([begin / scene.size, end / scene.size]).reshape(1, 1, 4)
        return np.append(begin, 0), np.append(end - begin, -1), box

    def crops(self, rng: "np.random.Generator", image: Array, attempts: int) -> Array:
        """Those of so many random crops whose area is still in its range after rounding, as two corners."""
        aspect = rng.uniform(self.aspect_ratio_range[0], self.aspect_ratio_range[1], attempts)
        least, most = (np.rint(np.sqrt(share * double(image).prod() / aspect)) for share in self.area_range)
        most = np.minimum(most, np.minimum(image[0], np.floor((image[1] + 0.49) / aspect))).astype(np.int64)
        height = rng.integers(np.minimum(least, most).astype(np.int64), most, endpoint=True)
        size = np.stack([height, np.minimum(np.rint(height * aspect).astype(np.int64), image[1])], -1)
        begin = rng.integers(0, image - size, endpoint=True)
        return np.stack([begin, begin + size], 1)[self.has_area(size, image)]

    def has_area(self, size: Array, image: Array, slack: float = 0) -> Array:
        share = _area(size) / _area(image)
        return (share >= self.area_range[0] - slack) & (share <= self.area_range[1] + slack)

    def admits(self, result: Any, image_size: Array, bounding_boxes: Array, min_object_covered: Any) -> bool:
        scene = _Scene.of(image_size, bounding_boxes, np.asarray(min_object_covered).item())
        begin, size = (each[:2].astype(np.int64) for each in result[:2])
        crop = np.stack([begin, begin + size])
        has_channels = (result[0][2], result[1][2]) == (0, cast_like(np.array(-1), image_size))
        is_inside = ((crop >= 0) & (crop <= scene.size)).all()
        if not (
            has_channels and is_inside and abs(result[2].reshape(2, 2) - crop / scene.size).max() < _SLACK
        ):
            return False
        least, most = (size[0] * aspect for aspect in self.aspect_ratio_range)
        is_shaped = least - 0.51 <= size[1] <= most + 0.51 and self.has_area(size, scene.size, _SLACK)
        if is_shaped and scene.is_kept_by(crop, _SLACK):
            return True
        # The whole image is right only if a kernel with half our chance might fail every attempt.
        chance = sum(map(scene.is_kept_by, self.crops(own_generator(), scene.size, _TRIALS))) / _TRIALS
        return bool((size == scene.size).all() and -self.max_attempts * np.log1p(-chance / 2) <= allowance(1))

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for lead, covered in ((1, 1), 0.1), ((2, 3), 0.5), ((1, 2), 0.9), ((1, 1), 0.0), ((1, 0), 0.125):
            corners = (draw.between(*ends, (*lead, 2), dtypes.float32) for ends in ((0, 0.4), (0.6, 1)))
            yield call(
                cast([draw.integer(60, 120), draw.integer(60, 120), 3], draw.dtype),
                np.concatenate(list(corners), -1),
                np.array([covered], np.float32),
                max_attempts=1 if covered == 0.9 else 300,
                use_image_if_no_bounding_boxes=0 in lead,
                **draw.choice({}, {"aspect_ratio_range": (1.5, 2.0)}, {"area_range": (0.1, 0.3)}),
                **cls.sample_attributes(draw),
            )

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        valid = next(cls.samples(draw))
        for why, box in ("leaves the image", (0, 0, 1, 1.5)), ("is upside down", (0.5, 0, 0.25, 1)):
            yield valid.refused(f"a box {why}", valid.args[0], np.array([[box]], np.float32))
