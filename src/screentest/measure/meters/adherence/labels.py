"""What a COCO detector can count."""

_COCO = """
person, bicycle, car, motorcycle, airplane, bus, train, truck, boat, traffic light, fire hydrant, stop sign,
parking meter, bench, bird, cat, dog, horse, sheep, cow, elephant, bear, zebra, giraffe, backpack, umbrella, handbag,
tie, suitcase, frisbee, skis, snowboard, sports ball, kite, baseball bat, baseball glove, skateboard, surfboard,
tennis racket, bottle, wine glass, cup, fork, knife, spoon, bowl, banana, apple, sandwich, orange, broccoli, carrot,
hot dog, pizza, donut, cake, chair, couch, potted plant, bed, dining table, toilet, tv, laptop, mouse, remote, keyboard,
cell phone, microwave, oven, toaster, sink, refrigerator, book, clock, vase, scissors, teddy bear, hair drier,
toothbrush
"""
COCO = [label.strip() for label in _COCO.split(",")]
PEOPLE = ("people", "man", "men", "woman", "women", "human", "humans", "child", "children", "boy", "girl", "face")


def learnt(names: list[str]) -> list[str]:
    """DETR also names 11 classes that COCO never annotated, such as hat and door, and would always count none."""
    return COCO if len(names) == 91 and set(COCO) <= set(names) else names
