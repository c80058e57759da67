// Draws the page from /_weir/status. Whatever comes from there is put in as text, never as markup.
"use strict";

const REFRESH_MS = 2000;
const MAX_LANES = 8;
const MAX_EVENTS = 8;
const DAY_MINUTES = 24 * 60;
const DAY_NAMES = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
const TIMELINE_SECONDS = [60, 600, 3600, 6 * 3600, 86400];

// The tone and the words for each state.
const GATE_STATES = {
  open: ["good", "open"],
  busy: ["", "busy"],
  interval: ["", "cooling"],
  quota: ["warn", "quota spent"],
  held: ["bad", "held"],
  paused: ["warn", "unreachable"],
  halted: ["bad", "halted"],
  unrecorded: ["bad", "cannot record"],
};
const POLL_TONES = { done: "good", failed: "bad", cancelled: "quiet" };

// Numbers as words

const count = (number) => number.toLocaleString("en");
const percent = (share) => `${100 * Math.min(Math.max(share, 0), 1)}%`;
const clock = (time) => new Date(time * 1000).toLocaleTimeString("en-GB");

function duration(seconds) {
  if (seconds > 0 && seconds < 1) return `${Math.round(seconds * 1000)}ms`;
  if (seconds < 10) return `${+seconds.toFixed(1)}s`;
  const whole = Math.ceil(seconds);
  const parts = [[whole / 86400, "d"], [whole / 3600 % 24, "h"], [whole / 60 % 60, "m"], [whole % 60, "s"]];
  const first = parts.findIndex(([amount]) => amount >= 1);
  return parts.slice(first, first + 2).filter(([amount]) => amount >= 1)
    .map(([amount, unit]) => Math.floor(amount) + unit).join(" ");
}

function size(bytes) {
  const power = Math.min(Math.floor(Math.log2(bytes || 1) / 10), 4);
  return `${+(bytes / 1024 ** power).toFixed(1)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

// Elements

// h("p.alert", "text", child, [children]); children that are null or false are left out.
function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

const pill = (tone, words) => h(`span.pill.${tone}`, words);
const more = (omitted) => omitted > 0 && `and ${count(omitted)} more`;
const heading = (title, note) => h("h2", title, note && h("small", note));

// A stretch of a track or bar, from and to a share of its width.
function mark(classes, from, to, title = "") {
  const element = h(`i.${classes}`);
  element.style.left = `min(${percent(from)}, 100% - 3px)`;
  element.style.width = percent(Math.min(to, 1) - Math.max(from, 0));
  element.title = title;
  return element;
}

const bar = (share) => h("div.bar", mark("", 0, share));

function table(headings, rows) {
  return h("table", h("thead", h("tr", headings.map((text) => h("th", text)))),
    h("tbody", rows.map((cells) => h("tr", cells.map((cell) => h("td", cell))))));
}

// What changes between refreshes: functions of the seconds since the last one.
let tickers = [];
let drawnAt = 0;

function countdown(seconds) {
  const element = h("time");
  tickers.push((passed) => { element.textContent = duration(Math.ceil(Math.max(seconds - passed, 0))); });
  return element;
}

function dial(wait, whole) {
  const element = h("div.dial");
  if (wait > 0) tickers.push((passed) => element.style.setProperty("--share", Math.max(wait - passed, 0) / whole));
  return element;
}

// Sections

function drawTotals({ calls_saved: saved, counters, waiting, disk }) {
  const share = saved / (saved + counters.sends || 1);
  const total = (title, number, note) => h("div.card", h("small", title), h("strong", count(number)), h("small", note));
  return [
    h("div.card", h("small", "Calls saved"),
      h("div.split", h("strong", count(saved)), saved > 0 && h("small", `${Math.floor(100 * share)}% of all calls`)),
      bar(share)),
    total("Sent", counters.sends, `${count(counters.refusals)} refused, ${count(counters.origin_faults)} failed`),
    total("Waiting", waiting, "for an answer"),
    total("Turned away", counters.turned_away, "at a shut gate"),
    total("Copies", disk.copies, `${size(disk.bytes)} of ${size(disk.limit)}`),
  ];
}

function drawQuota({ quota, rule, used, limit, next_return: back }) {
  const tone = used >= limit ? "bad" : used >= 0.8 * limit ? "warn" : "water";
  return h(`div.quota.${tone}`,
    h("div.split", h("small", rule && `${rule}: `, quota), h("span", `${count(Math.max(limit - used, 0))} left`)),
    bar(used / limit),
    back > 0 && h("small", `${count(used)} used, next back in `, countdown(back)));
}

function drawHold({ cause, left, partial }) {
  return h("p.hold.bad", partial ? "Partly held by " : "Held by ", cause,
    left === null ? [" until ", h("code", "weir release")] : [" for ", countdown(left)]);
}

function drawGate(gate) {
  const [tone, words] = GATE_STATES[gate.state];
  const idle = gate.state === "open" ? "Ready" : "Waiting";
  const facts = [
    gate.interval > 0 ? `${duration(gate.interval)} apart` : "no interval",
    gate.in_flight > 0 && `${gate.in_flight} in flight`,
    gate.queued > 0 && `${count(gate.queued)} queued`,
  ];
  return h(`article.card.${tone}`,
    h("div.split", h("h3", gate.name === "*" ? "Every other host" : gate.name), pill(tone, words)),
    h("div.turn", dial(gate.wait, Math.max(gate.wait, gate.interval)),
      h("div", h("strong", gate.wait === null ? "Stopped" : gate.wait > 0 ? countdown(gate.wait) : idle),
        h("small", facts.filter(Boolean).join(" · ")))),
    gate.quotas.map(drawQuota), gate.holds.map(drawHold));
}

function drawGates({ gates, omitted }) {
  if (gates.length > 0) return [heading("Gates", more(omitted.gates)), h("div.cards", gates.map(drawGate))];
  return [heading("Gates"), h("div.card.empty", h("h3", "Every gate is open"),
    h("p.faint", "A host shows here while its gate is in use. Send a request through weir:"),
    h("code", `curl ${local("https://example.com/")}`))];
}

function eventTone({ kind, status, outcome }) {
  if (kind !== "send") return kind === "release" ? "good" : "bad";
  if (status === 0) return outcome === "unended" ? "quiet" : "warn";
  return status === 429 || status >= 500 ? "bad" : status >= 400 ? "warn" : "water";
}

// A hold is drawn up to its end, or the first release after it.
function holdEnd(hold, events) {
  const release = events.find((event) =>
    event.kind === "release" && event.time >= hold.time && [hold.host, ""].includes(event.host));
  return Math.min(hold.time + (hold.span ?? Infinity), release?.time ?? Infinity);
}

function drawLanes(events, now) {
  const seconds = TIMELINE_SECONDS.find((span) => now - events[0].time <= span) ?? TIMELINE_SECONDS.at(-1);
  const place = (time) => 1 - (now - time) / seconds;
  const shown = events.filter((event) => event.host && place(event.time) >= 0);
  const hosts = [...new Set(shown.map((event) => event.host).reverse())].slice(0, MAX_LANES).sort();
  const draw = (event) => event.kind === "hold"
    ? mark("bad.shut", place(event.time), place(holdEnd(event, events)), event.text)
    : mark(eventTone(event), place(event.time), place(event.time + event.span), `${clock(event.time)} ${event.text}`);
  return hosts.length > 0 && h("div.chart",
    hosts.map((host) => [h("small", host), h("div.track", shown.filter((event) => event.host === host).map(draw))]),
    h("div.axis", [`${duration(seconds)} ago`, `${duration(seconds / 2)} ago`, "now"].map((text) => h("span", text))));
}

function eventRow(event) {
  const isSend = event.kind === "send";
  const result = isSend ? event.status || (event.outcome === "unended" ? "sent" : event.outcome) : event.kind;
  return [
    h("time.faint", clock(event.time)), pill(eventTone(event), result), event.span > 0 && duration(event.span),
    isSend ? h("code", event.text) : [event.host || "every gate", event.text && `: ${event.text}`],
  ];
}

function drawTimeline({ recent, time }) {
  return recent.length > 0 && [heading("Recent sends"), h("div.card", drawLanes(recent, time),
    table(["Time", "Result", "Span", "Request"], recent.slice(-MAX_EVENTS).reverse().map(eventRow)))];
}

function drawPolls({ polls, omitted }) {
  const row = (poll) => [
    h("span.faint", `#${poll.number}`), pill(POLL_TONES[poll.state] ?? "", poll.state), `${poll.tries} of ${poll.limit}`,
    poll.dormant ? "when asked again" : poll.next > 0 && ["in ", countdown(poll.next)],
    [h("code", `${poll.method} ${poll.url}`), poll.error && h("small", poll.error)],
  ];
  return polls.length > 0 && [heading("Polls", more(omitted.polls)),
    h("div.card", table(["Poll", "State", "Tries", "Next", "Request"], polls.map(row).reverse()))];
}

// The marks of one weekday, 1 being Monday. A range over midnight runs on from the day before.
function dayMarks(weeks, day) {
  const marksFrom = (start, shift) => weeks.filter((week) => week.days.includes(start))
    .flatMap((week) => week.minutes).filter(([, last]) => shift === 0 || last > shift)
    .map(([first, last]) => mark("", (first - shift) / DAY_MINUTES, (last - shift) / DAY_MINUTES));
  return [marksFrom(day, 0), marksFrom((day + 5) % 7 + 1, DAY_MINUTES)];
}

function drawWeek({ weeks, utc_offset: offset }, time) {
  const local = new Date((time + offset) * 1000);
  const today = (local.getUTCDay() + 6) % 7;
  const now = (60 * local.getUTCHours() + local.getUTCMinutes()) / DAY_MINUTES;
  return h("div.chart.week",
    DAY_NAMES.map((name, index) => [h("small", name),
      h("div.track", dayMarks(weeks, index + 1), index === today && mark("now", now, now, "now"))]),
    h("div.axis", ["00", "06", "12", "18", "24"].map((hour) => h("span", hour))));
}

function drawSchedule(schedule, time) {
  return [
    schedule.weeks.length > 0 && [drawWeek(schedule, time),
      schedule.weeks.map((week) => h("code", week.pattern)), h("p", h("small", schedule.zone))],
    schedule.lifetime !== null && h("p.faint", `A copy is fresh for up to ${duration(schedule.lifetime)}.`),
  ];
}

function drawRules({ rules, omitted, time }) {
  const words = { origin: "The origin says how long a copy is fresh.", never: "Every request goes to the origin." };
  const draw = (rule) => h("article.card.rule",
    h("div.split", h("h3", rule.name ?? "Everything else"), pill("quiet", rule.api ?? "any host")),
    rule.match && h("code.faint", rule.match),
    rule.schedule ? drawSchedule(rule.schedule, time) : h("p.faint", words[rule.fresh]));
  const hasWeek = (rule) => rule.schedule?.weeks.length > 0;
  const ordered = [...rules.filter(hasWeek), ...rules.filter((rule) => !hasWeek(rule))];
  return rules.length > 0 && [heading("Rules", more(omitted.rules) || "when the data changes"),
    h("div.cards", ordered.map(draw))];
}

function drawCopies({ copies, omitted, time }) {
  const row = (copy) => [
    h("time.faint", clock(copy.sent)),
    copy.expires > time ? pill("good", countdown(copy.expires - time)) : pill("quiet", "stale"),
    size(copy.size), h("code", copy.url),
  ];
  return copies.length > 0 && [heading("Newest copies", more(omitted.copies)),
    h("div.card", table(["Fetched", "Fresh for", "Size", "URL"], copies.map(row)))];
}

const SECTIONS = {
  about: (status) => `${status.version} · ${status.listen.join(", ")} · up ${duration(Math.ceil(status.uptime))}`,
  trouble: ({ trouble }) => trouble && h("p.alert", `Trouble with the ledger: ${trouble}`),
  totals: drawTotals,
  gates: drawGates,
  timeline: drawTimeline,
  polls: drawPolls,
  rules: drawRules,
  copies: drawCopies,
};

function tick() {
  for (const ticker of tickers) ticker((performance.now() - drawnAt) / 1000);
}

function draw(status) {
  tickers = [];
  drawnAt = performance.now();
  for (const [id, drawSection] of Object.entries(SECTIONS)) {
    document.getElementById(id).replaceChildren(...h("div", drawSection(status)).childNodes);
  }
  tick();
}

function showLink(live) {
  const link = document.getElementById("link");
  const words = live ? "live" : "weir is not answering";
  if (link.textContent !== words) link.textContent = words; // a screen reader announces each change
  link.className = `pill ${live ? "good" : "bad"}`;
  document.body.classList.toggle("stale", !live);
}

// Relative to the page, so that a token in its path is kept.
const local = (name) => `${location.origin}${location.pathname.replace(/\/$/, "")}/${name}`;

async function refresh() {
  const status = await fetch(local("_weir/status"), { signal: AbortSignal.timeout(10 * REFRESH_MS) })
    .then((answer) => answer.ok && answer.json()).catch(() => false);
  showLink(status);
  if (status && getSelection().isCollapsed) draw(status); // or text could never be copied
  setTimeout(() => requestAnimationFrame(refresh), REFRESH_MS); // a hidden tab gets no frames
}

for (const link of document.querySelectorAll("footer a")) link.href = local(link.getAttribute("href"));
setInterval(tick, 250);
refresh();
