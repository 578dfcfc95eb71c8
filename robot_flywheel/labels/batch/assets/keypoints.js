// Points on the first frame, as the text of a sheet's cell: `top 41.5 30; foot 43 58`.
// A pixel's centre is at whole coordinates, so the picture's edge is at -0.5.

function showKeypoints(episode, text, change) {
  const picture = $("#picture img"), marks = new Map(
    [...(text ?? "").matchAll(/([^;\s][^;]*) (\S+) ([^\s;]+)/g)].map(([, name, x, y]) => [name, [+x, +y]]));
  $("#picture").hidden = !episode.picture;
  if (!episode.picture) return;
  if (picture.getAttribute("src") !== episode.picture) picture.src = episode.picture;

  let chosen;
  const buttons = episode.points.map(name =>
    Object.assign(element("button", "", name), { onclick: () => choose(name) }));
  function choose(name) {
    chosen = name;
    buttons.forEach(button => { button.ariaPressed = button.textContent === name; });
    $("#point-meaning").textContent = batch.asks.points[name];
  }
  $("#points").replaceChildren(...buttons);
  choose(episode.points[(episode.points.indexOf([...marks.keys()].at(-1)) + 1) % episode.points.length]);

  picture.onload = () => {
    $$("b", picture.parentNode).forEach(mark => mark.remove());
    for (const [name, [x, y]] of marks) {
      Object.assign(picture.parentNode.appendChild(element("b", "", name)).style, {
        left: `${100 * (x + 0.5) / picture.naturalWidth}%`,
        top: `${100 * (y + 0.5) / picture.naturalHeight}%`,
      });
    }
  };
  picture.onload();
  picture.onclick = ({ clientX, clientY }) => {
    const { left, top, width, height } = picture.getBoundingClientRect();
    const pixel = (share, size) => (clamp(share, 0, 1) * size - 0.5).toFixed(1);
    marks.delete(chosen);
    marks.set(chosen, [
      pixel((clientX - left) / width, picture.naturalWidth),
      pixel((clientY - top) / height, picture.naturalHeight),
    ]);
    change({ keypoints: [...marks].map(([name, [x, y]]) => `${name} ${x} ${y}`).join("; ") });
  };
  $("#unmark").onclick = () => change({ keypoints: null });
}
