"""The part of a batch's page that turns clicks on a picture into the text of a sheet's cell."""

import base64
import hashlib
from html import escape

from robot_flywheel.labels.batch.item import Item

# A pixel's centre is at whole coordinates, so the picture's edge is at -0.5.
_CLICKS = """
for (const form of document.forms) {
  const picture = form.querySelector("img"), marks = new Map();
  const show = () => form.cell.value = [...marks.values()].map(mark => mark.title).join("; ");
  form.onsubmit = () => false;
  form.onreset = () => { marks.forEach(mark => mark.remove()); marks.clear(); };
  picture.onclick = click => {
    const box = picture.getBoundingClientRect(), name = form.point.value;
    const across = (click.clientX - box.left) / box.width;
    const down = (click.clientY - box.top) / box.height;
    const x = across * picture.naturalWidth - 0.5, y = down * picture.naturalHeight - 0.5;
    const mark = marks.get(name) ?? picture.parentNode.appendChild(document.createElement("b"));
    mark.textContent = name;
    mark.title = `${name} ${x.toFixed(1)} ${y.toFixed(1)}`;
    Object.assign(mark.style, {left: `${100 * across}%`, top: `${100 * down}%`});
    marks.set(name, mark);
    form.point.selectedIndex = (form.point.selectedIndex + 1) % form.point.length;
    show();
  };
}
"""
_STYLE = """
form { margin-bottom: 1em }
form input { width: 500px }
form div { position: relative; width: max-content }
form img { display: block; min-width: 768px; cursor: crosshair }
form b { position: absolute; color: #ff0; text-shadow: 0 0 2px #000; pointer-events: none;
  border: solid; border-width: 1px 0 0 1px; padding-left: 3px; white-space: nowrap }
"""

ENDING = f"<style>{_STYLE}</style><script>{_CLICKS}</script>"
SCRIPT_SOURCE = f"sha256-{base64.b64encode(hashlib.sha256(_CLICKS.encode()).digest()).decode()}"
"""What a content security policy needs to allow this script and no other."""


def form(item: Item) -> str:
    """The picture is enlarged only on the screen, so its file's pixels stay the video's."""
    options = "".join(f"<option>{escape(name)}</option>" for name in item.points)
    return (
        f'<form><p>Click on <select name="point">{options}</select>, and copy this to '
        '<code>keypoints</code>: <input name="cell" readonly> <button type="reset">Clear</button>'
        f'</p><div><img alt="The first frame" src="{escape(item.picture_file or "")}"></div></form>'
    )
