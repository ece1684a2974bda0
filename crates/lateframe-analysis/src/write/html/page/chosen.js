// The chosen frame's story, and the controls that choose another.
/* global data, choice, choose, onChoice, report, runs, describe, waterfalls, kindsLegend, element,
   select, hasChanged, parseId, absence, linked */
/* exported showChosen */

function showChosen() {
  const input = select("#id", HTMLInputElement);
  input.addEventListener("input", () => input.setCustomValidity(""));
  // Enter clicks the button too. A notebook's sandbox allows no forms, so it never sends `submit`.
  select("#find button").addEventListener("click", (event) => {
    event.preventDefault();
    input.setCustomValidity(lookUp(input.value));
    input.reportValidity();
  });

  const steppers = [stepper("#previous", "Previous", -1), stepper("#next", "Next", 1)];
  select("#kinds").append(...kindsLegend());
  const update = () => {
    const { run, at, absentId } = choice;
    input.value = String(at === null ? (absentId ?? "") : run.ids[at]);
    input.size = Math.max(8, input.value.length);
    input.setCustomValidity("");
    for (const refresh of steppers) refresh();
    tell(choice);
  };
  update();
  onChoice((last) => hasChanged(last, "run", "at", "absentId") && update());
}

/** Chooses the frame, or returns why it cannot. @param {string} text */
function lookUp(text) {
  const id = parseId(text);
  if (id === null) return "An id is a whole number, such as 411.";
  const [at] = choice.run.placesOf(id);
  const absent = at === undefined ? absence(choice.run, id) : null;
  if (absent?.state === "none") return absent.text;
  choose(absent ? { at: null, absentId: id } : { at });
  return "";
}

/**
 * Returns what brings the button up to date.
 * @param {string} selector @param {string} word @param {1 | -1} step
 */
function stepper(selector, word, step) {
  const button = select(selector, HTMLButtonElement);
  const target = () => choice.run.nextLate(choice.at ?? placeBeside(choice, step), step);
  button.addEventListener("click", () => choose({ at: target() }));
  return () => {
    button.textContent = `${word} ${choice.run.lateName}`;
    button.disabled = target() === null;
  };
}

/** Where steps start from when no frame is chosen. @param {Choice} chosen @param {1 | -1} step */
function placeBeside({ run, absentId }, step) {
  const before = absentId === null ? -1 : run.ids.findLastIndex((id) => id < absentId);
  return step > 0 ? before : before + 1;
}

/** @param {Choice} chosen */
function tell({ run, at, absentId }) {
  const story = at === null ? undefined : run.stories.get(at);
  select("#kinds").hidden = !story;
  select("#waterfalls").replaceChildren(...(story ? waterfalls(run, story) : []));
  const words = select("#story");
  /** @param {bigint} id */
  const command = (id) => [
    element("p", "note", "This file has only some frames' waterfalls. For this one, run:"),
    element("pre", "", element("code", "", explainCommand(run, id))),
  ];
  if (story) {
    words.replaceChildren(element("p", "", ...linked(story.text, story)));
    for (const [title, calls] of story.stacks) {
      words.append(element("pre", "stack", [`${title}:`, ...calls].join("\n  ")));
    }
    if (story.cure) words.append(element("p", "note", `The usual cure: ${story.cure}`));
  } else if (at !== null) {
    const text = describe({ run, at }).join(" ");
    words.replaceChildren(element("p", "", text), ...command(run.ids[at]));
  } else if (absentId !== null) {
    const { text, state } = absence(run, absentId);
    words.replaceChildren(element("p", "", text));
    if (state === "in the trace") words.append(...command(absentId));
  } else {
    words.replaceChildren(element("p", "", "No frame is chosen."));
  }
}

/** @param {Run} run @param {bigint} id */
function explainCommand(run, id) {
  const words = ["lateframe", "explain", ...report.traces, "--id", String(id)];
  const { name } = run.figures;
  if (runs.length > 1) words.push(...(name.startsWith("-") ? [`--run=${name}`] : ["--run", name]));
  const deadline = report.frames.deadline_ns;
  if (deadline !== null) words.push("--deadline", `${deadline / 1e6}ms`);
  if (data.frame_span !== null) words.push(`--frame=${data.frame_span}`);
  if (data.warmup_frames !== null) words.push("--warmup", String(data.warmup_frames));
  return words.map(quoted).join(" ");
}

/** For a POSIX shell. @param {string} word */
function quoted(word) {
  return /^[\w./:=+,@%-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}
