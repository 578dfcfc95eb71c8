// One clock for the clips, the drawings and the plots. A clip shows frame t from t / fps seconds.

const DRAWN = "Drawn from the log, so damage is not seen. Drag to turn.";

class View {
  constructor(episode, title, swept, redraw) {
    const caption = element("figcaption", "", element("b", "", title), " ", episode.known ?? "");
    Object.assign(this, { frames: episode.frames, figure: element("figure", "") });
    if (episode.clip) {
      this.video = Object.assign(element("video", ""), { muted: true, playsInline: true, src: episode.clip });
      this.video.onloadedmetadata = redraw;
      this.video.onerror = () => {
        this.video.replaceWith(element("p", "problem", `${episode.clip} cannot be played. Keep this page in the batch's folder.`));
        this.video = null;
      };
    } else {
      this.drawn = new Drawn(episode.drawing, swept, redraw);
      if (!episode.known) caption.append(DRAWN);
    }
    this.figure.append(this.video ?? this.drawn.canvas, caption);
  }

  /** With a speed, a clip runs by itself, and is put right only if it strays. */
  show(wanted, speed) {
    const frame = Math.min(wanted, this.frames - 1), { video } = this;
    if (!this.figure.hidden) this.drawn?.show(frame);
    if (!video?.readyState) return;
    // The middle of a frame is safe from rounding.
    const time = (frame + 0.5) / batch.fps, runs = speed && frame < this.frames - 1;
    if (!runs) video.pause();
    const allowed = video.paused ? 0.1 / batch.fps : 1 / batch.fps + 0.1 * speed;
    if (Math.abs(video.currentTime - time) > allowed) video.currentTime = time;
    if (!runs) return;
    video.playbackRate = speed;
    if (video.paused) video.play().catch(() => {}); // a pause cancels it, and then frames are sought
  }

  /** Browsers limit how many clips a page may hold. */
  close() {
    if (!this.video) return;
    this.video.onerror = null;
    this.video.removeAttribute("src");
    this.video.load();
  }
}

class Player {
  views = [];
  speed = 1;
  playing = false;

  constructor(container, changed) {
    Object.assign(this, { container, changed });
  }

  /** `shown` holds episodes with their titles. The first sets the length and leads the others. */
  open(shown) {
    this.views.forEach(view => view.close());
    const first = shown[0]?.[0], visible = episode => episode?.clip || episode?.drawing;
    const swept = shown.flatMap(([{ drawing }]) => (drawing ? sweptBy(drawing) : []));
    // Another's clip, alone on the page, would be taken for the first's.
    this.views = shown.filter(([episode]) => visible(first) && visible(episode))
      .map(([episode, title]) => new View(episode, title, swept, () => this.show()));
    this.container.replaceChildren(...this.views.map(view => view.figure));
    this.last = (first?.frames ?? 1) - 1;
    this.seek(0);
    if (this.views.length) this.play();
  }

  seek(frame) {
    cancelAnimationFrame(this.request);
    Object.assign(this, { playing: false, frame: clamp(frame, 0, this.last) });
    this.show();
  }

  play() {
    Object.assign(this, { playing: true, frame: this.frame < this.last ? this.frame : 0 });
    let position = this.frame, before;
    const tick = now => {
      const video = this.views[0]?.video;
      if (video && !(video.paused && video.readyState > 1 && !video.ended)) position = video.currentTime * batch.fps;
      else position += (now - (before ?? now)) / 1000 * batch.fps * this.speed;
      before = now;
      if (position >= this.last) return this.seek(this.last);
      if (Math.floor(position) !== this.frame) {
        this.frame = Math.floor(position);
        this.show();
      }
      this.request = requestAnimationFrame(tick);
    };
    this.show();
    this.request = requestAnimationFrame(tick);
  }

  toggle() {
    if (this.playing) this.seek(this.frame);
    else this.play();
  }

  show() {
    this.views.forEach(view => view.show(this.frame, this.playing ? this.speed : 0));
    this.changed(this.frame);
  }
}
