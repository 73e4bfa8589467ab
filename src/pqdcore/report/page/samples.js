// Unpacks a recorder's samples and measures them. Times are seconds on the axis that all recorders share.

// How much of the wave a point keeps. A thinned point is the lowest and the highest of several samples.
const DETAIL = { whole: 0, thinned: 1, peaks: 2 };
const LEAST_POINTS_PER_CYCLE = 12; // With fewer thinned points, a phasor could be wrong by more than 1 %.
const RMS_STEPS_PER_CYCLE = 16; // So many make the trace look smooth.

// A view from viewer.py, with its samples unpacked and its times on the shared axis.
async function loadRecorder(view) {
  const onAxis = (time) => time - view.zero;
  const recorder = {
    ...view,
    cycle: 1 / view.frequency,
    span: view.span.map(onAxis),
    disturbance: view.disturbance.map(onAxis),
    trigger: view.trigger === null ? null : onAxis(view.trigger),
    status: view.status.map(([name, initial, times, shown]) => ({ name, initial, shown, changes: times.map(onAxis) })),
    points: [],
    sets: [],
  };
  if (!view.waveform) return recorder;
  const rows = await unpack(view.waveform);
  const points = pointsOf(view);
  recorder.points = points;
  recorder.sets = view.waveform.sets.map((set) => {
    const channels = set.names.map((name, i) => {
      const values = rows.shift();
      const low = points.map((point) => values[point.lowAt]);
      const high = points.map((point) => values[point.highAt]);
      return { name, phase: set.phases[i], skew: set.skews[i], low, high };
    });
    return { ...set, channels };
  });
  return recorder;
}

// The reverse of the packing in viewer.py. It gives one array for each channel.
async function unpack({ packed, steps, missing }) {
  const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const planes = new Uint8Array(await new Response(stream).arrayBuffer());
  const total = planes.length / 2;
  const length = total / steps.length;
  let level = 0;
  return steps.map((step, row) =>
    Float64Array.from({ length }, (_, i) => {
      const at = row * length + i;
      level += ((planes[total + at] << 24) >> 16) | planes[at];
      return level === missing ? NaN : level * step;
    }));
}

// Each point has a time, and stands for the stretch `from` halfway to one neighbour `to` halfway to the other.
function pointsOf({ waveform, zero, frequency }) {
  const sample = 1 / waveform.fs;
  const points = [];
  let offset = 0;
  for (const piece of waveform.pieces) {
    const stride = piece.thinned ? 2 : 1;
    const width = stride * piece.step;
    let detail = DETAIL.whole;
    if (piece.thinned) detail = width * frequency * LEAST_POINTS_PER_CYCLE > 1 ? DETAIL.peaks : DETAIL.thinned;
    for (let i = 0; i < piece.count; i += stride) {
      const first = piece.start + i * piece.step;
      const last = Math.min(first + width - sample, piece.last);
      const time = (first + last) / 2 - zero;
      // Pieces overlap by a sample or two.
      if (points.length && time < points.at(-1).time + sample / 4) continue;
      // The middle between the extremes of a stretch of a sine is smaller than the sine, by this factor.
      const shrink = Math.cos(Math.PI * frequency * (last - first));
      points.push({ time, detail, shrink, lowAt: offset + i, highAt: offset + i + stride - 1 });
    }
    offset += piece.count;
  }
  points.forEach((point, i) => {
    point.from = i ? points[i - 1].to : point.time - sample / 2;
    point.to = (point.time + (points[i + 1]?.time ?? point.time + sample)) / 2;
  });
  return points;
}

// The place of the point that stands for a time, or of the nearest one.
function indexAt(points, time) {
  let low = 0;
  let high = points.length - 1;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (points[middle].to < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

// The points of the cycle that ends at a time, each with its share of it. Null if the page lacks a part.
function cycleBefore({ points, cycle }, time) {
  const start = time - cycle;
  if (!points.length || start < points[0].from || time > points.at(-1).to) return null;
  const first = indexAt(points, start);
  const own = points.slice(first, indexAt(points, time) + 1);
  const shares = own.map((point) => (Math.min(point.to, time) - Math.max(point.from, start)) / cycle);
  const detail = own.reduce((least, point) => Math.max(least, point.detail), DETAIL.whole);
  return { first, points: own, shares, detail, seconds: cycle };
}

function waveIn(cycle, { low, high }) {
  return cycle.points.map((point, i) => (low[cycle.first + i] + high[cycle.first + i]) / 2 / point.shrink);
}

// Where only the peaks are kept, the wave is taken to be a sine between them.
function rmsIn(cycle, channel) {
  if (cycle.detail === DETAIL.peaks) {
    const stop = cycle.first + cycle.points.length;
    const lowest = Math.min(...channel.low.slice(cycle.first, stop));
    const highest = Math.max(...channel.high.slice(cycle.first, stop));
    return Math.hypot((highest + lowest) / 2, (highest - lowest) / 2 / Math.SQRT2);
  }
  return Math.sqrt(waveIn(cycle, channel).reduce((sum, value, i) => sum + cycle.shares[i] * value ** 2, 0));
}

// The RMS of the cycle that ends at each time.
function rmsTrace(recorder, channel) {
  const trace = [];
  for (const { time } of recorder.points) {
    if (trace.length && time - trace.at(-1).time < recorder.cycle / RMS_STEPS_PER_CYCLE) continue;
    const cycle = cycleBefore(recorder, time);
    if (cycle) trace.push({ time, value: rmsIn(cycle, channel) });
  }
  return trace;
}

// Phasors have an RMS size and an angle in radians.

function fromParts(real, imaginary) {
  return { size: Math.hypot(real, imaginary), angle: Math.atan2(imaginary, real) };
}

function turned({ size, angle }, by) {
  return { size, angle: angle + by };
}

function weightedSum(phasors, weights) {
  let real = 0;
  let imaginary = 0;
  phasors.forEach(({ size, angle }, i) => {
    if (!weights[i]) return;
    real += weights[i] * size * Math.cos(angle);
    imaginary += weights[i] * size * Math.sin(angle);
  });
  return fromParts(real, imaginary);
}

// A least-squares fit. It equals the one-cycle DFT, but needs no whole number of samples in a cycle.
function phasorIn(cycle, channel) {
  const mean = (one, other) => cycle.shares.reduce((sum, share, i) => sum + share * one[i] * other[i], 0);
  const wave = waveIn(cycle, channel);
  const angles = cycle.points.map(({ time }) => (2 * Math.PI * (time + channel.skew)) / cycle.seconds);
  const cosine = angles.map(Math.cos);
  const sine = angles.map(Math.sin);
  const overlap = mean(cosine, sine);
  const scale = Math.SQRT2 * (mean(cosine, cosine) * mean(sine, sine) - overlap ** 2);
  const ofCosine = mean(wave, cosine) * mean(sine, sine) - mean(wave, sine) * overlap;
  const ofSine = mean(wave, sine) * mean(cosine, cosine) - mean(wave, cosine) * overlap;
  return fromParts(ofCosine / scale, -ofSine / scale);
}

// The zero, positive and negative sequence of phase A. The positive one turns the way that the system does.
function symmetricalComponents(set, phasors) {
  const phases = set.toPhases.map((weights) => weightedSum(phasors, weights));
  const third = ((set.backwards ? -2 : 2) * Math.PI) / 3;
  return [0, 1, 2].map((sequence) => {
    const inLine = phases.map((phasor, i) => turned(phasor, sequence * i * third));
    return weightedSum(inLine, [1 / 3, 1 / 3, 1 / 3]);
  });
}
