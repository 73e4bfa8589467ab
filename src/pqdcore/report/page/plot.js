// Draws an incident's voltages, currents and status channels on one time axis, which zooms and moves.
const PLOT = { left: 64, right: 10, lane: 180, status: 20, heading: 22, axis: 36 }; // pixels
const INK = { text: "#1c2430", soft: "#5b6675", grid: "#e3e7ec", incident: "#fdf6e3", trigger: "#b91c1c" };
const SHORTEST_SECONDS = 0.0005; // A closer view would hold only a few samples.
const ZOOM_PER_PIXEL = 0.002; // One notch of a wheel, 100 pixels, is about a fifth.
const CROWDED_PIXELS = 5; // for a cycle. With fewer, the last phase would paint over the others.
const KEY_SHARE = 0.2; // of the view, by which a key zooms or moves it

function roundTicks(low, high, most) {
  const least = (high - low) / most;
  const step = [1, 2, 5, 10].map((m) => m * 10 ** Math.floor(Math.log10(least))).find((s) => s >= least);
  const first = Math.ceil(low / step);
  const count = Math.floor(high / step) - first + 1;
  return Array.from({ length: count }, (_, i) => Number(((first + i) * step).toPrecision(12)));
}

function figure(value) {
  return Number.isFinite(value) ? String(Number(value.toPrecision(4))) : "no data";
}

// The time, the lowest value and the highest value of each stretch of at least `seconds`.
function extremes(points, seconds) {
  const found = [];
  for (const [time, value] of points) {
    const last = found.at(-1);
    if (!last || time - last[0] >= seconds) found.push([time, value, value]);
    else [last[1], last[2]] = [Math.min(last[1], value), Math.max(last[2], value)];
  }
  return found.slice(0, -1); // The last may be a part of a cycle.
}

function makePlot(canvas, tell) {
  const pen = canvas.getContext("2d");
  let view, samples, colours, lanes, states, start, stop;
  let cursor = null; // in seconds
  let drag = null;

  const right = () => canvas.clientWidth - PLOT.right;
  const x = (time) => PLOT.left + ((time - start) / (stop - start)) * (right() - PLOT.left);
  const held = (time) => Math.min(Math.max(x(time), PLOT.left), right());
  const timeAt = (pixel) => start + ((pixel - PLOT.left) / (right() - PLOT.left)) * (stop - start);

  function indexAt(time) {
    const index = samples.times.findIndex((at) => at >= time);
    return index < 0 ? samples.times.length - 1 : index;
  }

  function write(text, left, top, colour = INK.soft, align = "left") {
    Object.assign(pen, { fillStyle: colour, textAlign: align }).fillText(text, left, top);
    return pen.measureText(text).width;
  }

  function stroke(points, colour, width = 1) {
    pen.beginPath();
    let broken = true;
    for (const [left, top] of points) {
      if (!Number.isNaN(top)) pen[broken ? "moveTo" : "lineTo"](left, top);
      broken = Number.isNaN(top);
    }
    Object.assign(pen, { strokeStyle: colour, lineWidth: width, lineJoin: "round" }).stroke();
  }

  function shade(from, to, top, height, colour) {
    pen.fillStyle = colour;
    pen.fillRect(held(from), top, held(to) - held(from), height);
  }

  function drawLane({ title, rows }, top) {
    const [first, last] = [Math.max(indexAt(start) - 1, 0), indexAt(stop) + 1];
    const shown = rows.map((row) => samples.values[row].slice(first, last));
    const peak = 1.05 * shown.flat().reduce((most, value) => Math.max(most, Math.abs(value) || 0), 0) || 1;
    const height = PLOT.lane - PLOT.heading;
    const y = (value) => top + PLOT.heading + (height / 2) * (1 - value / peak);
    for (const level of roundTicks(-peak, peak, 7)) {
      stroke([[PLOT.left, y(level)], [right(), y(level)]], INK.grid);
      write(String(level), PLOT.left - 6, y(level) + 4, INK.soft, "right");
    }
    const crowded = x(start + 1 / view.frequency) - PLOT.left < CROWDED_PIXELS;
    const stretch = Math.max(1 / view.frequency, ...view.waveform.pieces.map((piece) => 2 * piece.step));
    let left = PLOT.left + write(crowded ? `${title}, peaks` : title, PLOT.left, top + 16, INK.text);
    pen.save();
    pen.beginPath();
    pen.rect(PLOT.left, top, right() - PLOT.left, PLOT.lane);
    pen.clip();
    rows.forEach((row, i) => {
      const colour = colours[i % colours.length];
      const value = cursor === null ? "" : ` ${figure(samples.values[row][indexAt(cursor)])}`;
      left += 16 + write(view.channels[row] + value, left + 16, top + 16, colour);
      const points = shown[i].map((level, n) => [samples.times[first + n], level]);
      const drawn = crowded ? extremes(points, stretch) : points;
      for (const side of crowded ? [1, 2] : [1]) {
        stroke(drawn.map((point) => [x(point[0]), y(point[side])]), colour, 1.2);
      }
    });
    pen.restore();
  }

  function drawStatus([name, first, times], top) {
    const changes = [-Infinity, ...times].map((time, i) => [time, i % 2 ? first : !first]);
    const [high, low] = [top + 4, top + PLOT.status - 2];
    const corners = changes.flatMap(([time, state], i) => {
      const until = changes[i + 1]?.[0] ?? Infinity;
      if (state) shade(time, until, high, low - high, "#b7c9e0");
      return [time, until].map((at) => [held(at), state ? high : low]);
    });
    stroke(corners, colours[0]);
    write(name, PLOT.left + 4, low - 3, INK.text);
  }

  function draw() {
    const upper = lanes.length * PLOT.lane;
    const bottom = upper + states.length * PLOT.status + 4;
    const upright = (time, colour) => stroke([[x(time), PLOT.heading], [x(time), bottom]], colour);
    canvas.style.height = `${bottom + PLOT.axis}px`;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = (bottom + PLOT.axis) * devicePixelRatio;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "12px system-ui, sans-serif";
    lanes.forEach((_, i) => {
      shade(...view.incident, i * PLOT.lane + PLOT.heading, PLOT.lane - PLOT.heading, INK.incident);
    });
    if (drag?.chooses) shade(drag.time, cursor, PLOT.heading, bottom - PLOT.heading, "#1f4e8630");
    for (const time of roundTicks(start, stop, Math.max((right() - PLOT.left) / 70, 2))) {
      upright(time, INK.grid);
      write(String(time), x(time), bottom + 14, INK.soft, "center");
    }
    write("Time from the first sample (s)", (PLOT.left + right()) / 2, bottom + 31, INK.soft, "center");
    lanes.forEach((lane, i) => drawLane(lane, i * PLOT.lane));
    states.forEach((lane, i) => drawStatus(lane, upper + i * PLOT.status));
    if (cursor !== null) upright(cursor, INK.soft);
    const trigger = view.trigger ?? NaN;
    if (trigger >= start && trigger <= stop) {
      pen.setLineDash([5, 3]);
      upright(trigger, INK.trigger);
      write("Trigger", x(trigger), bottom + 27, INK.trigger, "center");
    }
    const at = cursor === null ? "" : `At ${cursor.toFixed(4)} s · `;
    tell(canvas.hidden ? "" : `${at}${figure(1000 * (stop - start))} ms shown`);
  }

  function look(from, length) {
    const [first, last] = view.span;
    const width = Math.min(Math.max(length, SHORTEST_SECONDS), last - first);
    start = Math.min(Math.max(from, first), last - width);
    stop = start + width;
    draw();
  }

  function zoom(around, factor) {
    const length = Math.max((stop - start) * factor, SHORTEST_SECONDS);
    look(around - ((around - start) * length) / (stop - start), length);
  }

  const reset = () => look(-Infinity, Infinity);
  const move = (seconds) => look(start + seconds, stop - start);
  const pointed = (event) => Math.min(Math.max(timeAt(event.offsetX), start), stop);

  canvas.addEventListener("wheel", (event) => {
    if (event.offsetX < PLOT.left) return; // Beside the traces, the wheel scrolls a long list of channels.
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1); // Some browsers count in lines.
    zoom(pointed(event), Math.exp(ZOOM_PER_PIXEL * pixels));
  }, { passive: false });
  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    drag = { time: pointed(event), chooses: event.shiftKey };
  };
  canvas.onpointermove = (event) => {
    const moves = drag && !drag.chooses;
    cursor = moves ? null : pointed(event);
    move(moves ? drag.time - timeAt(event.offsetX) : 0);
  };
  canvas.onpointerup = (event) => {
    const [from, to] = [drag?.chooses ? drag.time : null, pointed(event)];
    drag = null;
    if (from !== null && from !== to) look(Math.min(from, to), Math.abs(to - from));
  };
  canvas.onpointerleave = canvas.onpointercancel = () => {
    cursor = drag = null;
    draw();
  };
  canvas.ondblclick = reset;
  canvas.onkeydown = (event) => {
    const [middle, step] = [(start + stop) / 2, KEY_SHARE * (stop - start)];
    const closer = () => zoom(middle, 1 - KEY_SHARE);
    const action = {
      "+": closer, "=": closer, "-": () => zoom(middle, 1 / (1 - KEY_SHARE)), 0: reset,
      ArrowLeft: () => move(-step), ArrowRight: () => move(step),
    }[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  };
  addEventListener("resize", () => view && draw());

  function show(...given) {
    [view, samples, colours] = given;
    const rows = samples ? view.channels.map((_, row) => row) : [];
    lanes = [["Voltage", rows.slice(0, view.voltages)], ["Current", rows.slice(view.voltages)]]
      .filter(([, own]) => own.length)
      .map(([name, own]) => {
        const units = [...new Set(own.map((row) => view.waveform.units[row]))].filter(Boolean).join(", ");
        return { title: units ? `${name} (${units})` : name, rows: own };
      });
    states = [];
    cursor = null;
    reset();
  }

  function list(count) {
    states = view.status?.slice(0, count) ?? [];
    draw();
  }

  return { show, list, reset };
}
