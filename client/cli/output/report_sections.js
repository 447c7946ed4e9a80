// The report, in the order in which a person decides on it. html_report.cc writes its data.
'use strict';

const read = id => JSON.parse(document.getElementById(id).textContent);
const run = read('run');
const {config, report} = read('session');
const first = run.overview[0], last = run.latest.at(-1);
const exact = run.exact.at(-1);
const fromLog = run.source === 'log';
const watching = fromLog || config.mode === 'MODE_WATCH';
const disturbed = config.disturbances.length > 0;

// Limits, bands and prices can change during a run, so each step has its own, where it has any.
const LIMITS = ['limit_min', 'limit_max'], BANDS = ['band_min', 'band_max'];
const ever = (keys, i) => [...run.overview, ...run.latest].some(row => keys.some(key => Number.isFinite(row[key]?.[i])));
const anyState = keys => config.states.some((_, i) => ever(keys, i));

const words = (name, prefixWords = 1) => name.toLowerCase().split('_').slice(prefixWords).join(' ');
const steps = n => run.period ? duration(n * run.period) : `${count(n)} step${n === 1 ? '' : 's'}`;
const aheadAxis = title => run.period ? durationAxis(title) : stepAxis(`steps ${title}`);
const ahead = length => Array.from({length}, (_, k) => ({x: k * (run.period ?? 1)}));

// A watcher stamps steps as they reach it, in batches. That is the plant's time only if the plant
// is slow, and is not a simulation that runs ahead of its period.
function chooseClock() {
  const rows = [...run.overview, last];
  const stamped = last?.step > first?.step && rows.every((row, k) => row.time !== null && !(row.time < rows[k - 1]?.time));
  const interval = stamped ? (last.time - first.time) / (last.step - first.step) : 0;
  if (stamped && (fromLog || interval > Math.max(0.2, (run.period ?? 0) / 2))) {
    const zone = fromLog ? 0 : -60 * new Date(1000 * last.time).getTimezoneOffset();
    return {x: row => row.time + zone, axis: clockAxis, name: stamp, dated: true};
  }
  if (!run.period) return {x: row => row.step, axis: stepAxis('step'), name: x => `step ${count(Math.round(x))}`};
  const x = row => (row.step - first.step) * run.period;
  return {x, axis: durationAxis('time', last && x(last)), name: duration};
}

const clock = chooseClock();

// Gives rows their x, and marks those that come far later than is usual among them.
function place(rows) {
  for (const row of rows) row.x = clock.x(row);
  const spaces = rows.slice(1).map((row, k) => row.x - rows[k].x);
  const usual = [...spaces].sort((a, b) => a - b)[Math.floor(0.9 * (spaces.length - 1))];
  spaces.forEach((space, k) => { rows[k + 1].gap = space > 5 * usual && usual > 0; });
}

function xOfStep(step) {
  const rows = [...run.overview, last];
  const k = Math.max(rows.findIndex(row => row.step >= step), 1);
  const [a, b] = [rows[k - 1], rows[k]];
  return b.step > a.step ? a.x + (b.x - a.x) * (step - a.step) / (b.step - a.step) : a.x;
}

// How far the forecasts of a state missed, beside a forecast that it stays where it was.
function forecastScore(i) {
  const points = run.hindcasts.flatMap(({steps: rows, mean, lower, upper}) => rows.slice(1).map((row, k) => ({
    value: row.state[i], start: rows[0].state[i], mean: mean[i][k], lower: lower[i][k], upper: upper[i][k],
  }))).filter(({value, start}) => value !== null && start !== null);
  const rms = miss => Math.sqrt(sum(points.map(point => miss(point) ** 2)) / points.length);
  return {
    error: rms(({value, mean}) => value - mean), still: rms(({value, start}) => value - start),
    inside: points.filter(({value, lower, upper}) => value >= lower && value <= upper).length / points.length,
  };
}

function drawVerdict() {
  const box = add(document.body, 'div', '', `verdict ${run.verdict.level}`);
  add(box, 'h2', run.verdict.headline);
  add(box, 'p', run.verdict.reason);
  if (report.advice.length > 0) {
    const list = add(box, 'ul');
    for (const advice of report.advice) add(list, 'li', advice);
  }
  const facts = [];
  if (run.conditions.some(({status, last: step}) => status === words(report.status) && step === last.step)) {
    facts.push(`The status has been ${words(report.status)} for ${run.streak === last.steps ? 'all' : 'the last'} ${steps(run.streak)}.`);
  }
  // Any new model goes through spells in which nothing stabilises it, or is sure to keep a limit.
  const early = ['cannot be stabilised', ...(run.wary.steps > 0 ? [] : ['limit at risk'])];
  const learned = run.conditions.find(({status}) => status === 'nominal')?.first;
  const alarms = run.conditions.filter(({status, level: kind, last: step}) =>
    kind === 'bad' && step < last.step && !(early.includes(status) && step < learned));
  if (alarms.length > 0) {
    facts.push(`Earlier: ${alarms.map(({status, steps: n, last: step}) =>
      `${status} for ${steps(n)}, last at ${clock.name(xOfStep(step))}`).join('; ')}.`);
  }
  for (const text of [facts.join(' '), ...run.notes]) if (text) add(box, 'p', text);
}

function drawHeading() {
  document.title = `Wary: ${run.title}`;
  add(document.body, 'h1', run.title);
  const parts = [fromLog ? 'Learned from a log' : `In ${words(config.mode)} mode`,
                 `${words(report.model_kind, 2).replace('rbf', 'RBF')} model, ${words(report.policy_kind, 2)} policy`];
  if (config.method !== 'METHOD_PROBABILISTIC') parts.push(`${words(config.method)} method`);
  if (run.period) parts.push(`a step every ${duration(run.period)}`);
  if (clock.dated) parts.push(`${stamp(first.x)} to ${stamp(last.x)}, ${fromLog ? 'as logged' : 'local time'}`);
  add(document.body, 'p', parts.join(' · '));
  drawVerdict();

  const figures = [['Status', words(report.status)], ['Steps on this page', count(last?.steps ?? 0)],
                   ['Steps of the session', count(Number(report.steps))]];
  if (exact?.optimum) {
    figures.push(['Final gain / optimum', exact.learned === null ? 'unstable' : (exact.learned / exact.optimum).toFixed(3)]);
  }
  const seen = last && sum(last.predicted) > 0;
  figures.push(['Inside the 95% band', percent(seen ? sum(last.inside) / sum(last.predicted)
                                                             : sum(report.coverage) / report.coverage.length)],
               ['Outliers', count(Number(report.outliers))], ['Plant changes', report.plant_changes]);
  const box = add(document.body, 'div', '', 'figures');
  for (const [label, value] of figures) add(add(box, 'div', label), 'b', value);
}

function drawResponse(parent, {causes, curves, figures}, i, j) {
  const {change, mean, lower, upper} = curves[j];
  const {dead_steps: dead, gain, settling_steps: settling} = figures[i * causes.length + j];
  const rows = ahead(mean[i].length + 1);
  const from = values => (_, k) => k === 0 ? 0 : values?.[k - 1];
  // A band that has grown far wider than the response would flatten it.
  const reach = greatest(mean.flatMap((path, s) => path.map(y => Math.abs(y) / config.states[s].scale))) * config.states[i].scale / 2;
  const edges = [Math.max(least(lower[i] ?? []), least(mean[i]) - reach), Math.min(greatest(upper[i] ?? []), greatest(mean[i]) + reach)];
  const y = holding([0, ...mean[i], ...edges]);
  const mark = (label, n) => line(label, [0, 1].map(() => ({x: n * (run.period ?? 1)})), (_, k) => k ? y.max : y.min, GREY, DOTTED);
  const settles = gain !== undefined;
  plot(parent, [`${causes[j].name} ${change > 0 ? '+' : '−'}${number(Math.abs(change))} → ${config.states[i].name}`,
                `Dead time ${steps(dead)} · ${settles ? `gain ${number(gain, 3)} · settles in ${steps(settling)}` : 'does not settle'}`],
       [line('change', rows, from(mean[i]), BLUE, {borderWidth: 2}),
        ...band(['lower', 'upper'], rows, from(lower[i]), from(upper[i]), BLUE),
        mark('dead time', dead),
        ...(settles ? [level('final', rows, gain * change, GREY, DASHED), mark('settled', settling)] : [])],
       {axis: aheadAxis('after the step'), x: {max: rows.at(-1).x}, y});
}

// As charts where there are curves, else as a table.
function drawCauses(kind) {
  const {causes, curves, figures} = kind;
  if (figures.length === 0) return;
  if (curves.length === causes.length) {
    const shared = config.states.length === 1 && grid();
    return causes.forEach((_, j) => {
      const parent = shared || grid();
      config.states.forEach((__, i) => drawResponse(parent, kind, i, j));
    });
  }
  tabulate([['From', 'To', 'Dead time', 'Gain', 'Settling time'],
    ...causes.flatMap((cause, j) => config.states.map((state, i) => {
      const {dead_steps: dead, gain, settling_steps: settling} = figures[i * causes.length + j];
      return [cause.name, state.name, steps(dead), number(gain, 3), gain === undefined ? 'does not settle' : steps(settling)];
    }))]);
}

function drawResponses() {
  if (report.responses.length === 0 || report.policy_kind.endsWith('STEP_TEST') || Number(report.steps) === 0) {
    return section('Step responses', 'None has been learned yet.');
  }
  const banded = run.responses.some(({lower}) => lower.length > 0);
  section('Step responses', (run.verdict.level === 'good' ? '' : 'Do not rely on these until the status is nominal. ') +
          'How each reading changes after a lasting step of one action' + (disturbed ? ' or disturbance' : '') + ', by the learned model' +
          (report.model_kind.includes('RBF') ? ' near its steady state' : '') +
          '. Gain is the final change for a step of 1, and settled means within 5% of it.' +
          (banded ? ' The band allows for noise and loads, as well as for what is not yet learned.' : ''),
          run.responses.length === 0 ? [] : [['Response', BLUE], ...(banded ? [['95% of readings', BLUE, 'band']] : []),
            ['Final change', GREY, 'dashed'], ['Dead time, settling time', GREY, 'dotted']]);
  drawCauses({causes: config.actions, curves: run.responses, figures: report.responses});
  drawCauses({causes: config.disturbances, curves: run.disturbance_responses, figures: report.disturbance_responses});
}

function drawHindcasts() {
  const title = 'Forecasts against what happened';
  if (run.hindcasts.length === 0) return section(title, 'Too few steps in a row were seen to test a forecast.');
  const shown = run.hindcasts.slice(-5);
  const rows = shown.flatMap(hindcast => {
    place(hindcast.steps);
    return hindcast.steps.map((row, k) => ({...row, gap: k === 0, k, hindcast}));
  });
  section(title, `Each forecast starts at a dot and runs ${steps(shown[0].steps.length - 1)} ahead, on the actions ` +
          (disturbed ? 'and disturbances ' : '') + 'that really followed and no further reading. ' + (fromLog
            ? 'It was made by a model that had learned only from earlier rows. '
            : 'It is made by the model as it is now, which may have learned from these steps. ') +
          `The errors are root mean squares over ${run.hindcasts.length === 1 ? 'that forecast' : `the last ${run.hindcasts.length} forecasts`}.` +
          (report.responses.every(response => 'gain' in response) ? '' : ' This plant does not settle by itself, so a forecast ' +
           'without feedback drifts off: judge it by its band.'),
          [['Reading', INK], ['Forecast', SKY], ['95% band', BLUE, 'band']]);
  const parent = grid();
  const dots = ({dataIndex: k, dataset: {data}}) => k > 0 && data[k - 1].y === null && data[k - 1].x === data[k].x ? 4 : 0;
  config.states.forEach(({name}, i) => {
    const part = key => ({k, hindcast, state}) => k === 0 ? state[i] : hindcast[key][i][k - 1];
    const {error, still, inside} = forecastScore(i);
    plot(parent, [name, `Error ${number(error, 3)}; “no change” errs by ${number(still, 3)} · ${percent(inside)} inside the band`],
         [line('reading', rows, row => row.state[i], INK, {borderWidth: 1}),
          line('forecast', rows, part('mean'), SKY, {borderWidth: 3.5, pointRadius: dots, pointBackgroundColor: BLUE}),
          ...band(['lower', 'upper'], rows, part('lower'), part('upper'), BLUE)],
         {axis: clock.axis, y: holding(rows.flatMap(row => [row.state[i], part('mean')(row)]).concat(
           quantile(rows.map(part('lower')), 0.2), quantile(rows.map(part('upper')), 0.8)))});
  });
}

function quantile(values, share) {
  const sorted = values.filter(Number.isFinite).sort((a, b) => a - b);
  return sorted[Math.floor(share * sorted.length)];
}

// A signal's range, limits and band as lines, and the axis that holds these values and any of those
// near them. `bound` gives a row's limit or band by its key.
function limited(signal, rows, values, bound = () => undefined) {
  const low = least(values), high = greatest(values), reach = Math.max(high - low, signal.scale);
  const near = all => all.filter(value => Number.isFinite(value) && value > low - reach && value < high + reach);
  const ends = signal.periodic ? [] : near([signal.min, signal.max]);
  const course = key => rows.map(row => bound(row, key));
  const [limits, sides] = [LIMITS, BANDS].map(keys => keys.filter(key => course(key).some(Number.isFinite)));
  const draw = (key, color, style) => line(key.replace('_', ' '), rows, row => bound(row, key), color, {stepped: true, ...style});
  const fill = key => sides.length === 1 ? (key === 'band_min' ? 'end' : 'start') : key === 'band_min' && '+1';
  return {
    lines: [...ends.map(end => level('limit', rows, end, RED, DASHED)), ...limits.map(key => draw(key, RED, {borderWidth: 2})),
            ...sides.map(key => draw(key, GREEN, {borderWidth: 0.8, backgroundColor: `${GREEN}20`, fill: fill(key)}))],
    y: holding([...values, ...ends, ...[...limits, ...sides].flatMap(key => near(course(key)))]),
  };
}

const boundsKey = () => [...(anyState(LIMITS) ? [['Limit, if near', RED]] : []), ...(anyState(BANDS) ? [['Band of no cost', GREEN, 'band']] : [])];

// A state that costs nothing, or has a band, is not steered to its setpoint.
const steered = i => config.states[i].weight !== 0 && !BANDS.some(key => key in config.states[i]);
const setpointKey = () => config.states.some((_, i) => steered(i)) ? [['Setpoint', GREY, 'dashed']] : [];
const anyLimit = signals => signals.some(signal => !signal.periodic && ('min' in signal || 'max' in signal));

function drawOutlook() {
  const {action, mean, lower, upper} = run.outlook;
  section(watching ? 'If Wary took over now' : 'What comes next',
          `What the policy would do from the last ${fromLog ? 'row' : 'step'} on, and what the model expects of it, with no new load.` +
          (disturbed || anyState(BANDS) ? ' It has no preview: disturbances stay as they are, and bands and prices as in the config.' : ''),
          [['Reading', BLUE], ['95% band', BLUE, 'band'], ...setpointKey(), ...boundsKey(), ['Wary’s action', ORANGE],
           ...(watching && last ? [['The other controller’s last', INK, 'dotted']] : [])]);
  let parent = grid();
  const rows = ahead(mean[0].length + 1);
  config.states.forEach((signal, i) => {
    const from = values => (_, k) => k === 0 ? last?.state[i] : values[i][k - 1];
    const target = steered(i) ? signal.target : null;
    const {lines, y} = limited(signal, rows, [last?.state[i], target, ...lower[i], ...upper[i]], (_, key) => signal[key]);
    plot(parent, signal.name, [line('expected', rows, from(mean), BLUE, {borderWidth: 2}), level('setpoint', rows, target, GREY, DASHED),
                               ...band(['lower', 'upper'], rows, from(lower), from(upper), BLUE), ...lines],
         {axis: aheadAxis('ahead'), y, height: 185});
  });
  if (mean.length + action.length > 3) parent = grid();
  config.actions.forEach((signal, j) => {
    const now = watching ? last?.action[j] : null;
    const {lines, y} = limited(signal, rows, [now, ...action[j]]);
    plot(parent, signal.name, [line('action', rows, (_, k) => action[j][k] ?? action[j].at(-1), ORANGE, {stepped: true}),
                               level('the other controller’s last', rows, now, INK, DOTTED), ...lines],
         {axis: aheadAxis('ahead'), y, height: 185});
  });
}

// The whole run and its end, side by side. `draw` gives the lines, and the values to keep in view.
function drawSignals(signals, offset, color, draw) {
  const parent = grid('signals');
  const views = [[run.overview, run.stride > 1 ? `, one step in ${run.stride}` : '', {borderWidth: 0.9}]];
  if (last.steps > run.latest.length) views.push([run.latest, `, last ${steps(run.latest.length)}`, {}]);
  if (views.length === 1) parent.className = 'grid';
  signals.forEach((signal, i) => {
    for (const [rows, suffix, style] of views) {
      const {sets, values, bound} = draw(rows, i, style);
      if (rows === run.overview && run.stride > 1) {
        const ends = ['least', 'greatest'].map(end => row => row[end][offset + i]);
        sets.push(...band(['least', 'greatest'], rows, ...ends, color));
        values.push(...ends.flatMap(end => rows.map(end)));
      }
      const {lines, y} = limited(signal, rows, values, bound);
      plot(parent, signal.name + suffix, [...sets, ...lines], {axis: clock.axis, y});
    }
  });
}

function drawReadings() {
  const predicted = sum(last.predicted) > 0;
  section('Readings', 'A line is broken where a reading was missing.' +
          (fromLog ? ' The setpoint is the session’s: the log’s own is not known.' : ''),
          [['Reading', BLUE], ...(predicted ? [['95% band, one step ahead', BLUE, 'band']] : []),
           ...(run.stride > 1 ? [['Least to greatest between the steps drawn', GREY, 'band']] : []),
           ...setpointKey(), ...boundsKey(), ...(anyLimit(config.states) ? [['Range, if near', RED, 'dashed']] : [])]);
  drawSignals(config.states, 0, GREY, (rows, i, style) => {
    const setpoint = row => steered(i) ? row.setpoint[i] : null;
    const [lower, upper] = ['lower', 'upper'].map(end => row => row[end][i]);
    return {
      sets: [line('reading', rows, row => row.state[i], BLUE, style),
             line('setpoint', rows, setpoint, GREY, {...DASHED, stepped: true}),
             ...band(['lower', 'upper'], rows, lower, upper, BLUE)],
      // The first bands are far wider than anything that follows, so they do not set the axis.
      values: [...rows.flatMap(row => [row.state[i], setpoint(row)]), quantile(rows.map(lower), 0.05), quantile(rows.map(upper), 0.95)],
      bound: (row, key) => row[key]?.[i],
    };
  });
}

function drawRisks() {
  const FLOOR = Math.min(1e-6, config.risk / 100);
  section('Chance of crossing a limit', 'As predicted at each step, for the worst step ahead.' +
          (run.stride > 1 ? ' Each point is the greatest until the next.' : '') + ` Less than ${number(FLOOR)} is drawn as that.`,
          [['Predicted chance', BLUE], ['The session’s risk', RED, 'dashed']]);
  const parent = grid();
  config.states.forEach(({name}, i) => {
    if (!ever(LIMITS, i)) return;
    const chance = row => Math.max(row.greatest_risk?.[i] ?? NaN, FLOOR);
    plot(parent, name, [line('chance', run.overview, chance, BLUE, {borderWidth: 0.9}), level('risk', run.overview, config.risk, RED, DASHED)],
         {axis: clock.axis, y: {...DECADES, min: FLOOR / 2, max: 2}, height: 185});
  });
}

function drawDisturbances() {
  section('Disturbances', 'Measured, and not controlled. A line is broken where a reading was missing.');
  drawSignals(config.disturbances, config.states.length + config.actions.length, GREY, (rows, j, style) => ({
    sets: [line('reading', rows, row => row.disturbance[j], BLUE, style)], values: rows.map(row => row.disturbance[j]),
  }));
}

function drawPrices() {
  const priced = [...config.actions.entries()].filter(([j]) => run.overview.some(row => (row.price?.[j] ?? 0) !== (first.price?.[j] ?? 0)));
  if (priced.length === 0) return;
  const parent = grid();
  for (const [j, {name}] of priced) {
    plot(parent, `Price of ${name}`, [line('price', run.overview, row => row.price?.[j] ?? 0, GREY, {stepped: true})],
         {axis: clock.axis, y: {suggestedMin: 0}, height: 150});
  }
}

const drivers = [['The other controller', run.incumbent, INK], ['Wary', run.wary, ORANGE]].filter(([, usage]) => usage.steps > 0);

function drawActions() {
  const watched = run.incumbent.steps > 0;
  section('Actions', watched ? 'Each proposal is what Wary would have sent had it taken over at that step, so it starts from ' +
                               'what the other controller had done.' : 'As sent to the plant, probing included.',
          [...drivers.map(([name, , color]) => [name, color]), ...(watched ? [['Wary’s proposal', PURPLE]] : []),
           ...(anyLimit(config.actions) ? [['Limit, if near', RED, 'dashed']] : [])]);
  drawSignals(config.actions, config.states.length, GREY, (rows, j, style) => {
    const by = other => row => row.proposal.length > 0 === other ? row.action[j] : null;
    const stepped = {...style, stepped: true};
    const proposals = rows.map(row => row.proposal[j]);
    return {
      sets: [line('Wary’s proposal', rows, row => row.proposal[j], `${PURPLE}b0`, stepped),
             line('the other controller', rows, by(true), INK, stepped), line('Wary', rows, by(false), ORANGE, stepped)],
      values: [...rows.map(row => row.action[j]), quantile(proposals, 0.01), quantile(proposals, 0.99)],
    };
  });
  drawPrices();
}

// A lane for each status. A mark is never narrower than a line, so no single step is lost.
function drawStatus() {
  section('Status over time', fromLog ? 'Of a copy of the session from before the log, as it watched these rows.'
                                      : 'Every step seen counts, however brief its status.');
  const rows = run.overview.at(-1).step === last.step ? run.overview : [...run.overview, last];
  const paint = {id: 'lanes', afterDatasetsDraw({ctx, chartArea: area, scales: {x}}) {
    const height = area.height / run.conditions.length;
    run.conditions.forEach(({status, level: kind, steps: n}, lane) => {
      const top = area.top + lane * height;
      ctx.font = '13px system-ui, sans-serif';
      ctx.fillStyle = INK;
      ctx.fillText(`${status}: ${steps(n)}, ${percent(n / last.steps)}`, area.left + 2, top + 14);
      ctx.fillStyle = {good: GREEN, wait: '#d9a013', bad: RED}[kind];
      rows.forEach((row, k) => {
        if (!(row.conditions[status] > (rows[k - 1]?.conditions[status] ?? 0))) return;
        const [left, right] = [row.gap ? row : rows[k - 1] ?? row, row].map(end => x.getPixelForValue(end.x));
        ctx.fillRect(left, top + 19, Math.max(right - left + 0.6, 2), height - 24);
      });
    });
  }};
  plot(grid(), '', [line('', rows, () => null, GREY)],
       {axis: clock.axis, y: {display: false, afterFit: null}, plugins: [paint], height: 50 + 40 * run.conditions.length});
}

// Pairs each of about `number` rows with the one before it, so that totals give means.
function stretches(number, leastSteps) {
  const size = Math.ceil(Math.max(run.overview.length / number, leastSteps / run.stride));
  const ends = run.overview.filter((row, k) => k % size === size - 1 && k + size / 2 < run.overview.length);
  const zeros = values => values.map(() => 0);
  const start = {steps: 0, cost: 0, predicted: zeros(last.inside), inside: zeros(last.inside), travel: zeros(last.travel)};
  return [...ends.filter(row => row.step !== last.step), last]
      .map((row, k, all) => ({...row, gap: false, before: all[k - 1] ?? start}));
}

function drawTravel() {
  const [per, unit] = run.period ? (run.period < 1 ? [60 / run.period, 'minute'] : [3600 / run.period, 'hour']) : [1, 'step'];
  section('Actuator travel', 'The sum of an action’s moves, up and down, which is what wears an actuator. Dither and probing count.');
  const parent = grid();
  const means = stretches(40, 10), rows = [{...means[0], x: first.x}, ...means];
  config.actions.forEach(({name}, j) => {
    const rate = row => per * (row.travel[j] - row.before.travel[j]) / (row.steps - row.before.steps);
    const color = ({p1DataIndex: k}) => rows[k].proposal.length > 0 ? INK : ORANGE;
    plot(parent, `${name}, travel per ${unit}`, [line('travel', rows, rate, ORANGE, {stepped: 'after', segment: {borderColor: color}})],
         {axis: clock.axis, y: {min: 0}, height: 170});
  });
  const row = (label, cell) => [label, ...drivers.map(([, usage]) => cell(usage))];
  tabulate([['Driven by', ...drivers.map(([name]) => name)], row('For', usage => steps(usage.steps)),
    ...config.actions.flatMap(({name}, j) => [
      row(`${name}: travel per ${unit}`, usage => number(per * usage.travel[j] / usage.steps, 3)),
      row(`${name}: reversals per ${unit}`, usage => number(per * usage.reversals[j] / usage.steps, 3))]),
    ...config.states.flatMap(({name}, i) => fromLog || !steered(i) ? [] : [
      row(`${name}: rms error`, usage => number(Math.sqrt(usage.squared_error[i] / usage.read[i]), 3))])]);
}

function drawLimits() {
  section('Limits', 'The last column is the share of steps with a reading outside its range, or an action at a limit.');
  const row = (key, offset) => (signal, i) => [
    signal.name, number(signal.min, 6), number(least(run.overview.map(step => step.least[offset + i])), 5),
    number(greatest(run.overview.map(step => step.greatest[offset + i])), 5), number(signal.max, 6),
    anyLimit([signal]) ? percent((run.incumbent[key][i] + run.wary[key][i]) / last.steps) : '–'];
  tabulate([['', 'Min', 'Least seen', 'Greatest seen', 'Max', 'Steps'],
            ...config.states.map(row('outside', 0)), ...config.actions.map(row('at_limit', config.states.length))]);
  const bounds = config.states.flatMap(({name}, i) => [['limit', LIMITS, 'beyond_limit'], ['band', BANDS, 'out_of_band']]
      .filter(([, keys]) => ever(keys, i)).map(([kind, keys, tally]) => [
        `${name}: ${kind}`, ...keys.map(key => number(last[key]?.[i], 6)),
        percent((run.incumbent[tally][i] + run.wary[tally][i]) / (run.incumbent.read[i] + run.wary.read[i]))]));
  if (bounds.length === 0) return;
  add(document.body, 'p', 'Limits and bands at the last step. Each reading is judged by those of its own step.' + (anyState(LIMITS)
      ? ` The session accepts a risk of ${number(100 * config.risk)}% for the signal itself; its sensor’s noise adds to the readings outside.` : ''));
  tabulate([['', 'Lower', 'Upper', 'Readings outside'], ...bounds]);
}

function drawScores() {
  section('Cost and coverage', 'Means over stretches of steps.' + (exact
      ? ' The learned gain and the optimum are priced exactly on the true plant; a gap is an unstable gain.' : ''));
  const parent = grid();
  const costs = [line('paid', stretches(50, 1), row => (row.cost - row.before.cost) / (row.steps - row.before.steps), ORANGE)];
  if (exact) {
    for (const row of run.exact) row.x = xOfStep(row.step);
    costs.push(line('learned gain', run.exact, row => row.learned, BLUE, {borderWidth: 2}),
               line('optimum', run.exact, row => row.optimum, GREEN, DASHED));
  }
  const values = costs.flatMap(set => set.data.map(point => point.y));
  const span = greatest(values) / least(values);
  const wide = span > 30 && (span < 1e6 || exact?.optimum > 0) && isFinite(span);
  plot(parent, 'Cost per step', costs, {axis: clock.axis, legend: !!exact, y: wide ? DECADES : {suggestedMin: 0}});

  const rows = stretches(20, 50).filter(row => sum(row.predicted) > sum(row.before.predicted));
  if (rows.length < 2) return;
  const share = i => row => 100 * (row.inside[i] - row.before.inside[i]) / (row.predicted[i] - row.before.predicted[i]);
  plot(parent, 'Readings inside the 95% band, %',
       [...config.states.map(({name}, i) => line(name, rows, share(i), SERIES[i % SERIES.length])), level('95%', rows, 95, GREY, DASHED)],
       {axis: clock.axis, legend: config.states.length <= SERIES.length, y: {suggestedMin: 80, max: 100}});
}

function drawMap(parent, caption, values, palette, low, high) {
  const {cells, spans} = run.map;
  const paint = {id: 'cells', beforeDatasetsDraw({ctx, chartArea: area}) {
    const across = k => Math.round(area.left + area.width * k / cells);
    const up = k => Math.round(area.bottom - area.height * k / cells);
    values.forEach((value, cell) => {
      const column = cell % cells, row = Math.floor(cell / cells);
      ctx.fillStyle = shade(palette, (value - low) / (high - low));
      ctx.fillRect(across(column), up(row + 1), across(column + 1) - across(column), up(row) - up(row + 1));
    });
  }};
  const visited = {data: run.overview.map(({state}) => ({x: state[0], y: state[1]})), showLine: false,
                   pointRadius: 1, pointHoverRadius: 1, pointBorderWidth: 0, backgroundColor: '#10161d66'};
  const [x, y] = spans.map(([min, max]) => ({min, max}));
  const key = add(plot(parent, caption, [visited], {
    axis: valueAxis(config.states[0].name), x, y: {...y, title: {display: true, text: config.states[1].name}}, plugins: [paint],
  }), 'div', '', 'key');
  add(key, 'span', number(low, 3));
  add(key, 'i').style.background = `linear-gradient(to right, ${palette.map(color => `rgb(${color})`)})`;
  add(key, 'span', number(high, 3));
}

function drawMaps() {
  const diverging = [[67, 147, 195], [176, 211, 231], [247, 247, 247], [248, 192, 164], [214, 96, 77]];
  const sequential = [[255, 251, 224], [199, 233, 180], [100, 195, 190], [45, 125, 184]];
  const held = config.delay_steps > 0 || config.actions.some(action => 'max_rate' in action);
  section('Policy and noise', 'The action at each state, and the standard deviation of the ' +
      'plant’s own noise under it, as learned by the end. Dots are readings; far from them the maps are guesses.' +
      (held ? ' They take the last commands as they stood, for the delay and the rate limit.' : '') +
      (disturbed ? ' The disturbances have their latest values.' : ''));
  const parent = grid('maps');
  config.actions.forEach(({name}, j) => {
    const values = run.map.action.map(action => action[j]);
    drawMap(parent, `Policy: ${name}`, values, diverging, least(values), greatest(values));
  });
  config.states.forEach(({name}, i) => {
    const values = run.map.noise.map(noise => noise[i]);
    drawMap(parent, `Noise in ${name}`, values, sequential, 0, Math.max(greatest(values), 3 * least(values)));
  });
}

function drawGain() {
  const n = config.states.length;
  const steady = (value, {scale}) => number(Math.abs(value) < 1e-6 * scale ? 0 : value, 5);
  section('The policy’s gain', (report.model_kind.endsWith('MEMORY') ? 'On the latest reading alone. The policy also acts on its memory of earlier steps.'
                                             : 'Near the steady state, action = steady action + gain × deviation.') +
          ` The stability margin is ${number(report.stability_margin, 3)}; above 0 is stable.`);
  tabulate([['', ...config.states.map(state => state.name), 'Steady action'],
    ...config.actions.map((action, j) => [action.name, ...report.gain.slice(j * n, (j + 1) * n).map(gain => number(gain, 5)),
                                          steady(report.steady_action[j], action)]),
    ['Steady state', ...config.states.map((state, i) => steady(report.steady_state[i], state))]]);
}

[run.overview, run.latest].forEach(place);
drawHeading();
drawResponses();
drawHindcasts();
if (run.outlook) drawOutlook();
if (last) {
  drawReadings();
  if (anyState(['greatest_risk'])) drawRisks();
  if (disturbed) drawDisturbances();
  drawActions();
  drawStatus();
  drawTravel();
  drawLimits();
  if (!fromLog) drawScores();
}
if (run.map) drawMaps();
drawGain();
