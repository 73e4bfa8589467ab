// Opens the viewer for the incident that the address names, as in #incident-12, and prints it.
const SHOWN_RECORDERS = 4; // More would leave no lane readable. The others are among the channels to choose.
const FRAME_PIXELS = 32; // The margins of the dialog take so much of the window's height.
// In pixels: what both A4 and Letter hold within the margins of page.css, less a little for rounding.
const PAPER = { short: 680, long: 935 };
const PRINTED_WIDTH = 1100; // The viewer is laid out this wide, and then scaled to the paper.
const PRINTED_SHARPNESS = 2; // Where a browser prints a canvas as dots, this gives about 300 an inch.
const PHASOR_NOTE =
  "Phasors are the RMS of the fundamental in the shaded cycle before cursor 1. Each recorder's angles count from " +
  "its first live channel. The circle is 1 pu, and currents are dashed.";

function milliseconds(seconds) {
  return String(Number((1000 * seconds).toFixed(2)));
}

function thinningNotes({ points }) {
  const stretches = [];
  for (const { detail, from, to } of points) {
    if (stretches.at(-1)?.detail === detail) stretches.at(-1).to = to;
    else stretches.push({ detail, from, to });
  }
  const kept = {
    [DETAIL.thinned]: "the samples are thinned to their lowest and highest values",
    [DETAIL.peaks]: "only the peaks are kept, and the RMS is estimated from them",
  };
  return Object.entries(kept).flatMap(([detail, text]) => {
    const own = stretches.filter((stretch) => stretch.detail === Number(detail));
    const times = own.map(({ from, to }) => `${Math.round(1000 * from)} to ${Math.round(1000 * to)} ms`);
    return own.length ? `From ${times.join(" and from ")}, ${text}.` : [];
  });
}

function caveatsOf(recorders) {
  const lines = recorders.flatMap((recorder) => {
    const sentences = [...recorder.omissions, ...thinningNotes(recorder)].join(" ");
    if (!sentences) return [];
    return recorders.length > 1 ? `${recorder.name}: ${sentences}` : sentences;
  });
  if (recorders.some((recorder) => recorder.waveform)) lines.push(PHASOR_NOTE);
  return lines.map(paragraph);
}

// A box for each set of analog channels and for each status channel. It sets their `shown`.
function chooser(recorder, redraw) {
  function choice(text, item) {
    const box = make("input", { type: "checkbox", checked: item.shown });
    box.onchange = () => {
      item.shown = box.checked;
      redraw();
    };
    const label = make("label");
    label.append(box, text);
    return label;
  }

  const fields = make("fieldset");
  const analog = make("div");
  const status = make("div");
  analog.append(...recorder.sets.map((set) => choice(set.names.join(", "), set)));
  status.append(...recorder.status.map((channel) => choice(channel.name, channel)));
  fields.append(make("legend", { textContent: recorder.name }), analog);
  if (recorder.status.length) {
    const setAll = (shown) => {
      recorder.status.forEach((channel) => (channel.shown = shown));
      status.querySelectorAll("input").forEach((box) => (box.checked = shown));
      redraw();
    };
    const heading = paragraph(`Status channels that change in the recording: ${recorder.status.length} `);
    heading.append(
      make("button", { textContent: "All", onclick: () => setAll(true) }),
      make("button", { textContent: "None", onclick: () => setAll(false) }),
    );
    fields.append(heading, status);
  }
  fields.append(...recorder.omissions.map(paragraph));
  return fields;
}

function enableViewer(dialog) {
  const find = (selector) => dialog.querySelector(selector);
  const control = (name) => find(`[name=${name}]`);
  const canvas = find("canvas");
  const cursorBoxes = [control("cursor1"), control("cursor2")];
  const source = dialog.nextElementSibling;
  const scene = {};
  const steering = steer(canvas, scene, redraw);
  let data; // It is parsed when it is first needed.
  let number = 0;
  let isPrinting = false;

  function redraw() {
    const [first, second] = scene.cursors;
    const between = Math.abs(second - first);
    const cycles = between / scene.recorders[0].cycle;
    cursorBoxes.forEach((box, i) => (box.value = milliseconds(scene.cursors[i])));
    control("between").value = `Between them: ${milliseconds(between)} ms, ${cycles.toFixed(2)} cycles`;
    const measured = scene.recorders.filter(({ sets, diagnosed }) => diagnosed || sets.some((set) => set.shown));
    find(".phasors").replaceChildren(...measured.map((one) => phasorPanel(one, first, scene.colours)));
    if (find(".traces").hidden) return;
    const height = isPrinting ? (PRINTED_WIDTH * PAPER.long) / PAPER.short : innerHeight;
    const below = isPrinting ? [".phasors", ".caveats"] : [".caveats", ".help"];
    const foot = below.reduce((sum, part) => sum + find(part).offsetHeight, 0);
    scene.room = height - canvas.offsetTop - foot - FRAME_PIXELS;
    scene.sharpness = isPrinting ? PRINTED_SHARPNESS : devicePixelRatio;
    scene.waves = control("waves").checked;
    scene.rms = control("rms").checked;
    paint(canvas, scene);
  }

  async function show(wanted) {
    number = wanted;
    const incident = data.cases[wanted - 1];
    const recorders = await Promise.all(incident.views.map(loadRecorder));
    if (number !== wanted) return;
    for (const { sets, status } of recorders.slice(SHOWN_RECORDERS)) {
      for (const item of [...sets, ...status]) item.shown = false;
    }
    const ends = recorders.flatMap((recorder) => recorder.span);
    const span = [Math.min(...ends), Math.max(...ends)];
    const cursors = [clamp(incident.cursor, ...span), 0];
    Object.assign(scene, { recorders, span, cursors, opening: incident.opening, origin: incident.origin });
    const remarks = [...incident.remarks, incident.alignment];
    if (recorders.length > SHOWN_RECORDERS) {
      remarks.push(`It opens with ${SHOWN_RECORDERS} of ${recorders.length} recorders. Channels offers the rest.`);
    }
    const hasTraces = recorders.some(({ sets, status }) => sets.length || status.length);
    if (!hasTraces) remarks.unshift(recorders[0].time);
    find("h3").textContent = incident.title;
    find(".remarks").replaceChildren(...remarks.filter(Boolean).map(paragraph));
    find(".chooser").replaceChildren(...recorders.map((recorder) => chooser(recorder, redraw)));
    find(".caveats").replaceChildren(...caveatsOf(recorders));
    for (const part of [".traces", ".tools", ".help"]) find(part).hidden = !hasTraces;
    control("waves").checked = true;
    control("rms").checked = recorders.length === 1;
    control("earlier").disabled = number === 1;
    control("later").disabled = number === data.cases.length;
    if (!dialog.open) dialog.showModal();
    steering.begin();
  }

  function follow() {
    const named = Number(/^#incident-(\d+)$/.exec(location.hash)?.[1]);
    if (named) data ??= JSON.parse(source.textContent);
    if (data?.cases[named - 1]) {
      scene.colours = data.colours;
      show(named);
    } else {
      number = 0;
      dialog.close();
    }
  }

  // The viewer is measured as it will be printed, so that page.css can scale it to one sheet either way up.
  function setPrinting(printing) {
    if (!dialog.open) return;
    isPrinting = printing;
    dialog.classList.toggle("printing", printing);
    dialog.style.width = printing ? `${PRINTED_WIDTH}px` : "";
    redraw();
    const fit = (width, height) => Math.min(width / PRINTED_WIDTH, height / dialog.scrollHeight);
    dialog.style.setProperty("--portrait-scale", fit(PAPER.short, PAPER.long));
    dialog.style.setProperty("--landscape-scale", fit(PAPER.long, PAPER.short));
  }

  cursorBoxes.forEach((box, i) => {
    box.onchange = () => steering.place(i, box.value === "" ? scene.cursors[i] : box.valueAsNumber / 1000);
  });
  control("disturbance").onclick = steering.showDisturbance;
  control("whole").onclick = steering.showWhole;
  control("waves").onchange = redraw;
  control("rms").onchange = redraw;
  control("channels").onclick = ({ target }) => {
    const isHidden = find(".chooser").toggleAttribute("hidden");
    target.ariaExpanded = String(!isHidden);
    redraw();
  };
  control("print").onclick = () => print();
  control("earlier").onclick = () => location.replace(`#incident-${number - 1}`);
  control("later").onclick = () => location.replace(`#incident-${number + 1}`);
  control("close").onclick = () => dialog.close();
  dialog.onclose = () => {
    // No element has this name, so the page stays where it is.
    if (!dialog.open && location.hash.startsWith("#incident-")) location.replace("#-");
  };
  document.querySelector("#incident-table tbody").onclick = ({ target }) => {
    if (!target.closest("a") && getSelection().isCollapsed) target.closest("tr")?.querySelector("a").click();
  };
  addEventListener("resize", () => dialog.open && !isPrinting && redraw());
  addEventListener("beforeprint", () => setPrinting(true));
  addEventListener("afterprint", () => setPrinting(false));
  addEventListener("hashchange", follow);
  document.body.append(dialog); // There it can be printed without the rest.
  follow();
}

document.querySelectorAll("#viewer").forEach(enableViewer);
