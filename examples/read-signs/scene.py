"""Draws what the camera sees: one sign, and now and then a board full of them."""

from PIL import Image, ImageDraw, ImageFont

SIZE = (192, 256)
PLACES = ["Harbour", "Station", "Market", "Airport", "Museum", "Library", "Stadium"]
FONT = ImageFont.load_default(22)


def draw(number: int) -> Image.Image:
    picture = Image.new("RGB", SIZE, "white")
    pen = ImageDraw.Draw(picture)
    for row in range(len(PLACES) if number % 20 == 12 else 1):
        text = f"{PLACES[(number + row) % len(PLACES)]} {number}"
        pen.text((10 + number % 30, 6 + row * 35), text, "black", FONT)
    return picture.rotate(180) if number % 4 == 3 else picture
