// Draws the recorders' channels in lanes on one time axis, which zooms and moves, and has two cursors.
const PIXELS = { left: 58, right: 8, flags: 16, recorder: 24, heading: 18, gap: 5, status: 17, axis: 36, tick: 70 };
const LANE_PIXELS = { least: 104, most: 260 };
const INK = {
  text: "#1c2430",
  soft: "#5b6675",
  grid: "#e3e7ec",
  zero: "#b8c0ca",
  banner: "#e8eef6",
  disturbance: "#fdf6e3",
  absent: "#eef0f3",
  chosen: "#1f4e8622",
  on: "#b7c9e0",
  trigger: "#b91c1c",
  cursors: ["#1c2430", "#9333ea"],
};
const FONT = "12px system-ui, sans-serif";
const SHORTEST_SECONDS = 0.0005; // A closer view would hold only a few samples.
const ZOOM_PER_PIXEL = 0.002; // One notch of a wheel, 100 pixels, is about a fifth.
const CROWDED_PIXELS = 10; // With fewer for a cycle, the last phase would paint over the others.
const GRIP_PIXELS = 5; // A pointer this close takes hold of a cursor, and one that moves less is a click.
const KEY_SHARE = 0.2; // A key zooms or moves the view by this share of it.
const KIND_TITLES = { voltage: "Voltage", current: "Current", other: "Channel" };

function clamp(value, low, high) {
  return Math.min(Math.max(value, low), high);
}

function roundTicks(low, high, most) {
  const least = (high - low) / most;
  const step = [1, 2, 5, 10].map((m) => m * 10 ** Math.floor(Math.log10(least))).find((s) => s >= least);
  const first = Math.ceil(low / step);
  const count = Math.floor(high / step) - first + 1;
  return Array.from({ length: count }, (_, i) => Number(((first + i) * step).toPrecision(12)));
}

// A band is a list of times, each with a lowest and a highest value. This one keeps those of each stretch.
function peaksOf(band, seconds) {
  const peaks = [];
  for (const point of band) {
    const last = peaks.at(-1);
    if (!last || point.time - last.time >= seconds) {
      peaks.push({ ...point });
    } else {
      last.low = Math.min(last.low, point.low);
      last.high = Math.max(last.high, point.high);
    }
  }
  return peaks.slice(0, -1); // The last may be a part of a cycle.
}

// The parts of a band between its gaps.
function runsOf(band) {
  const runs = [[]];
  for (const point of band) {
    if (Number.isNaN(point.low)) runs.push([]);
    else runs.at(-1).push(point);
  }
  return runs.filter((run) => run.length);
}

// Paints a scene: its recorders, cursors, the stretch from `start` to `stop`, and what is to be shown.
function paint(canvas, scene) {
  const { recorders, start, stop, cursors, colours } = scene;
  const pen = canvas.getContext("2d");
  const right = canvas.clientWidth - PIXELS.right;
  const x = (time) => PIXELS.left + ((time - start) / (stop - start)) * (right - PIXELS.left);
  const held = (time) => clamp(x(time), PIXELS.left, right);
  const isCrowded = ({ cycle }) => x(start + cycle) - PIXELS.left < CROWDED_PIXELS;
  const ticks = roundTicks(1000 * start, 1000 * stop, Math.max((right - PIXELS.left) / PIXELS.tick, 2));

  function write(text, left, top, colour = INK.soft, align = "left") {
    Object.assign(pen, { fillStyle: colour, textAlign: align }).fillText(text, left, top);
    return pen.measureText(text).width;
  }

  // The middle goes, since the names of channels often differ only at their ends.
  function shortened(text, width) {
    let short = text;
    for (let kept = Math.min(text.length >> 1, 100); kept > 0 && pen.measureText(short).width > width; kept--) {
      short = `${text.slice(0, kept)}…${text.slice(-kept)}`;
    }
    return short;
  }

  function stroke(corners, colour, width = 1) {
    pen.beginPath();
    for (const corner of corners) pen.lineTo(...corner);
    Object.assign(pen, { strokeStyle: colour, lineWidth: width, lineJoin: "round" }).stroke();
  }

  function upright(time, top, height, colour, width) {
    if (time >= start && time <= stop) stroke([[x(time), top], [x(time), top + height]], colour, width);
  }

  function shade(from, to, top, height, colour) {
    pen.fillStyle = colour;
    pen.fillRect(held(from), top, held(to) - held(from), height);
  }

  function background(recorder, top, height) {
    shade(...recorder.disturbance, top, height, INK.disturbance);
    shade(-Infinity, recorder.span[0], top, height, INK.absent);
    shade(recorder.span[1], Infinity, top, height, INK.absent);
    for (const tick of ticks) upright(tick / 1000, top, height, INK.grid);
    pen.setLineDash([5, 3]);
    if (recorder.trigger !== null) upright(recorder.trigger, top, height, INK.trigger);
    pen.setLineDash([]);
  }

  function marks(top, height) {
    if (scene.choice) shade(Math.min(...scene.choice), Math.max(...scene.choice), top, height, INK.chosen);
    cursors.forEach((time, i) => upright(time, top, height, INK.cursors[i], 1.2));
  }

  function waveBand(recorder, { low, high }) {
    const { points, cycle } = recorder;
    const first = Math.max(indexAt(points, start) - 1, 0);
    const band = points.slice(first, indexAt(points, stop) + 2).map(({ time }, i) => {
      return { time, low: low[first + i], high: high[first + i] };
    });
    return isCrowded(recorder) ? peaksOf(band, cycle) : band;
  }

  function rmsBand(recorder, channel) {
    channel.rms ??= rmsTrace(recorder, channel);
    const isInView = (_, i, all) => (all[i + 1]?.time ?? stop) >= start && (all[i - 1]?.time ?? start) <= stop;
    return channel.rms.filter(isInView).map(({ time, value }) => ({ time, low: value, high: value }));
  }

  function drawBand(band, y, colour) {
    for (const run of runsOf(band)) {
      const outline = run.map((point) => [x(point.time), y(point.high)]);
      const isWide = run.some((point) => point.low < point.high);
      const back = isWide ? run.map((point) => [x(point.time), y(point.low)]).reverse() : [];
      stroke([...outline, ...back], colour, isWide ? 1 : 1.3);
      if (isWide) Object.assign(pen, { fillStyle: `${colour}18` }).fill();
    }
  }

  function valueAtCursor(recorder, channel, isRms, unit) {
    const [time] = cursors;
    const { points } = recorder;
    if (isRms) {
      const cycle = cycleBefore(recorder, time);
      if (!cycle) return "";
      return (cycle.detail === DETAIL.whole ? "" : "≈ ") + amount(rmsIn(cycle, channel), unit);
    }
    const index = indexAt(points, time);
    const point = points[index];
    if (time < point.from || time > point.to || point.detail === DETAIL.peaks) return "";
    const value = (channel.low[index] + channel.high[index]) / 2;
    return (point.detail === DETAIL.whole ? "" : "≈ ") + amount(value, unit);
  }

  function drawLane({ recorder, set, isRms }, laneTop, laneHeight) {
    const top = laneTop + PIXELS.heading;
    const height = laneHeight - PIXELS.heading - PIXELS.gap;
    const bands = set.channels.map((channel) => (isRms ? rmsBand : waveBand)(recorder, channel));
    const largest = bands.flat().reduce((most, { low, high }) => Math.max(most, -low || 0, high || 0), 0);
    const highest = 1.06 * largest || 1;
    const lowest = isRms ? 0 : -highest;
    const y = (value) => top + (height * (highest - value)) / (highest - lowest);
    const { factor, unit } = prefixed(largest, set.unit);
    background(recorder, top, height);
    shade(cursors[0] - recorder.cycle, cursors[0], top, height, INK.chosen);
    for (const level of roundTicks(lowest / factor, highest / factor, height / 17)) {
      stroke([[PIXELS.left, y(level * factor)], [right, y(level * factor)]], level ? INK.grid : INK.zero);
      write(String(level), PIXELS.left - 6, y(level * factor) + 4, INK.soft, "right");
    }
    let title = KIND_TITLES[set.kind];
    if (isRms) title += ", RMS";
    else if (isCrowded(recorder)) title += ", peaks";
    if (unit) title += ` (${unit})`;
    const titleWidth = Math.max(write(title, PIXELS.left, top - 5, INK.text) + 12, 124);
    const slot = (right - PIXELS.left - titleWidth) / set.channels.length;
    set.channels.forEach((channel, i) => {
      const colour = phaseColour(channel.phase, colours);
      const value = valueAtCursor(recorder, channel, isRms, set.unit);
      const name = shortened(channel.name, slot - 90);
      write(`${name}  ${value}`, PIXELS.left + titleWidth + i * slot, top - 5, colour);
      pen.save();
      pen.beginPath();
      pen.rect(PIXELS.left, top, right - PIXELS.left, height + 1);
      pen.clip();
      drawBand(bands[i], y, colour);
      pen.restore();
    });
    marks(top, height);
  }

  function drawStatus({ recorder, channel }, top, height) {
    const high = top + 3;
    const low = top + height - 1;
    const times = [-Infinity, ...channel.changes, Infinity].map((time) => clamp(time, ...recorder.span));
    const corners = [];
    let state = channel.initial;
    background(recorder, top, height);
    for (let i = 1; i < times.length; i++) {
      if (state) shade(times[i - 1], times[i], high, low - high, INK.on);
      if (held(times[i - 1]) < held(times[i])) {
        corners.push([held(times[i - 1]), state ? high : low], [held(times[i]), state ? high : low]);
      }
      state = !state;
    }
    stroke(corners, colours[0]);
    marks(top, height);
    const passed = channel.changes.filter((time) => time <= cursors[0]).length;
    write(String((passed + channel.initial) % 2), PIXELS.left - 6, low - 3, INK.soft, "right");
    write(shortened(channel.name, (right - PIXELS.left) / 2), PIXELS.left + 4, low - 3, INK.text);
  }

  function drawBanner({ recorder }, top, height) {
    const baseline = top + height - 6;
    Object.assign(pen, { fillStyle: INK.banner }).fillRect(0, top + 4, right, height - 4);
    const timeWidth = write(recorder.time, right - 6, baseline, INK.soft, "right");
    const text = recorders.length > 1 ? `${recorder.name}: ${recorder.headline}` : recorder.name;
    pen.font = `600 ${FONT}`;
    write(shortened(text, right - timeWidth - 24), 6, baseline, INK.text);
    pen.font = FONT;
  }

  function drawFlags(_, top, height) {
    cursors.forEach((time, i) => {
      if (time < start || time > stop) return;
      Object.assign(pen, { fillStyle: INK.cursors[i] }).fillRect(x(time) - 8, top, 16, height);
      write(String(i + 1), x(time), top + height - 4, "#fff", "center");
    });
  }

  function drawAxis(_, top) {
    for (const tick of ticks) {
      const isAtEdge = x(tick / 1000) > right - 12;
      write(String(tick), x(tick / 1000), top + 15, INK.soft, isAtEdge ? "right" : "center");
    }
    write(`Time from ${scene.origin} (ms)`, (PIXELS.left + right) / 2, top + 31, INK.soft, "center");
    if (recorders.some(({ trigger }) => trigger !== null && trigger >= start && trigger <= stop)) {
      write("╌╌ Trigger", right, top + 31, INK.trigger, "right");
    }
  }

  // The analog lanes have no height of their own, and share the room that the other rows leave.
  const rows = [{ draw: drawFlags, height: PIXELS.flags }];
  for (const recorder of recorders) {
    const own = [];
    for (const set of recorder.sets.filter((one) => one.shown)) {
      if (scene.waves) own.push({ draw: drawLane, recorder, set, isRms: false });
      if (scene.rms) own.push({ draw: drawLane, recorder, set, isRms: true });
    }
    for (const channel of recorder.status.filter((one) => one.shown)) {
      own.push({ draw: drawStatus, recorder, channel, height: PIXELS.status });
    }
    if (own.length) rows.push({ draw: drawBanner, recorder, height: PIXELS.recorder }, ...own);
  }
  rows.push({ draw: drawAxis, height: PIXELS.axis });
  const fixed = rows.reduce((sum, row) => sum + (row.height ?? 0), 0);
  const lanes = rows.filter((row) => !row.height).length;
  const laneHeight = clamp(Math.floor((scene.room - fixed) / (lanes || 1)), LANE_PIXELS.least, LANE_PIXELS.most);
  const total = fixed + lanes * laneHeight;
  canvas.style.height = `${total}px`;
  canvas.width = canvas.clientWidth * scene.sharpness;
  canvas.height = total * scene.sharpness;
  pen.scale(scene.sharpness, scene.sharpness);
  pen.font = FONT;
  let top = 0;
  for (const row of rows) {
    const height = row.height ?? laneHeight;
    row.draw(row, top, height);
    top += height;
  }
}

// Lets the mouse and the keys change a scene's view and cursors. Each change ends in `redraw`.
function steer(canvas, scene, redraw) {
  let active = 0; // The keys move this cursor.
  let drag = null;

  const length = () => scene.stop - scene.start;
  const secondsPerPixel = () => length() / (canvas.clientWidth - PIXELS.right - PIXELS.left);
  const timeAt = (event) => scene.start + (event.offsetX - PIXELS.left) * secondsPerPixel();
  const pointed = (event) => clamp(timeAt(event), scene.start, scene.stop);

  function look(from, to) {
    const [first, last] = scene.span;
    const width = Math.min(Math.max(to - from, SHORTEST_SECONDS), last - first);
    scene.start = clamp(from, first, last - width);
    scene.stop = scene.start + width;
    redraw();
  }

  function zoom(around, factor) {
    const wanted = Math.max(length() * factor, SHORTEST_SECONDS);
    const from = around - ((around - scene.start) * wanted) / length();
    look(from, from + wanted);
  }

  const move = (seconds) => look(scene.start + seconds, scene.stop + seconds);
  const showWhole = () => look(...scene.span);
  const showDisturbance = () => look(...scene.opening.map((time) => clamp(time, ...scene.span)));

  // The view follows a cursor that leaves it.
  function place(cursor, time) {
    active = cursor;
    const placed = clamp(time, ...scene.span);
    scene.cursors[cursor] = placed;
    move(placed - clamp(placed, scene.start, scene.stop));
  }

  function cursorNear(event) {
    return scene.cursors.findIndex((time) => Math.abs(time - timeAt(event)) <= GRIP_PIXELS * secondsPerPixel());
  }

  function onWheel(event) {
    if (event.offsetX < PIXELS.left) return; // Beside the traces, the wheel scrolls a long list of channels.
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1); // Some browsers count in lines.
    zoom(pointed(event), Math.exp(ZOOM_PER_PIXEL * pixels));
  }

  canvas.addEventListener("wheel", onWheel, { passive: false });
  canvas.onpointerdown = (event) => {
    if (event.button !== 0) return;
    canvas.setPointerCapture(event.pointerId);
    const cursor = event.shiftKey ? -1 : cursorNear(event);
    drag = { time: pointed(event), pixel: event.offsetX, cursor, shifted: event.shiftKey, moved: false };
  };
  canvas.onpointermove = (event) => {
    if (!drag) {
      canvas.style.cursor = cursorNear(event) < 0 ? "" : "ew-resize";
      return;
    }
    drag.moved ||= Math.abs(event.offsetX - drag.pixel) >= GRIP_PIXELS;
    if (drag.cursor >= 0) {
      place(drag.cursor, pointed(event));
    } else if (drag.moved && drag.shifted) {
      scene.choice = [drag.time, pointed(event)];
      redraw();
    } else if (drag.moved) {
      move(drag.time - timeAt(event));
    }
  };
  canvas.onpointerup = (event) => {
    const { choice } = scene;
    scene.choice = null;
    if (choice) look(Math.min(...choice), Math.max(...choice));
    else if (drag?.cursor >= 0) active = drag.cursor;
    else if (drag && !drag.moved) place(drag.shifted ? 1 : 0, pointed(event));
    drag = null;
  };
  canvas.onpointercancel = () => {
    drag = null;
    scene.choice = null;
    redraw();
  };
  canvas.onkeydown = (event) => {
    const { cycle, waveform } = scene.recorders[0];
    const cursor = scene.cursors[active];
    const around = clamp(cursor, scene.start, scene.stop);
    const sample = waveform ? 1 / waveform.fs : 0;
    const step = event.shiftKey ? cycle : Math.max(sample, secondsPerPixel());
    const action = {
      1: () => place(0, scene.cursors[0]),
      2: () => place(1, scene.cursors[1]),
      ArrowLeft: () => place(active, cursor - step),
      ArrowRight: () => place(active, cursor + step),
      "+": () => zoom(around, 1 - KEY_SHARE),
      "=": () => zoom(around, 1 - KEY_SHARE),
      "-": () => zoom(around, 1 / (1 - KEY_SHARE)),
      PageUp: () => move(-KEY_SHARE * length()),
      PageDown: () => move(KEY_SHARE * length()),
      Home: showDisturbance,
      0: showWhole,
    }[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  };

  function begin() {
    active = 0;
    showDisturbance();
  }

  return { begin, place, showWhole, showDisturbance };
}
