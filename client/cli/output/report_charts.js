// Text, tables, time axes and charts. report_sections.js says what goes in them.
'use strict';

const BLUE = '#1f63b5', ORANGE = '#c8570f', GREEN = '#1b8554', GREY = '#566373', RED = '#c0322a';
const INK = '#1d2733', SKY = '#5ca3ee', PURPLE = '#a349d6';
const SERIES = [BLUE, ORANGE, GREEN, PURPLE, '#b8325f', '#7a6a16'];
const DASHED = {borderDash: [5, 4], borderWidth: 1.2};
const DOTTED = {borderDash: [2, 3], borderWidth: 1.5};

// Names are the user's, so they enter the page only as text.
function add(parent, tag, text = '', className = '') {
  return parent.appendChild(Object.assign(document.createElement(tag), {textContent: text, className}));
}

const sum = values => values.reduce((a, b) => a + b, 0);
const least = values => values.reduce((a, b) => Number.isFinite(b) ? Math.min(a, b) : a, Infinity);
const greatest = values => -least(values.map(value => -(value ?? NaN)));
const count = value => value.toLocaleString('en');

function number(value, digits = 4) {
  if (!Number.isFinite(value)) return '–';
  const size = Math.abs(value), rounded = Number(value.toPrecision(digits));
  return size !== 0 && (size < 1e-4 || size >= 1e7) ? rounded.toExponential() : String(rounded);
}

function percent(share) {
  if (!Number.isFinite(share)) return '–';
  return share > 0 && share < 0.0005 ? '<0.1%' : `${Number((100 * share).toFixed(1))}%`;
}

// `key` lists what the section's charts draw: a label, a colour, and "dashed", "dotted" or "band".
function section(title, note, key = []) {
  add(document.body, 'h2', title);
  add(document.body, 'p', note);
  if (key.length === 0) return;
  const legend = add(document.body, 'div', '', 'legend');
  for (const [label, color, style = 'solid'] of key) {
    const entry = add(legend, 'span');
    add(entry, 'i').style.borderTop = style === 'band' ? `10px solid ${color}38` : `2px ${style} ${color}`;
    entry.append(label);
  }
}

const grid = (className = '') => add(document.body, 'div', '', `grid ${className}`);

// The first row and the first column are headings.
function tabulate(rows) {
  const table = add(add(document.body, 'div', '', 'table'), 'table');
  rows.forEach((cells, i) => {
    const row = add(table, 'tr');
    cells.forEach((cell, j) => add(row, i === 0 || j === 0 ? 'th' : 'td', cell));
  });
}

const TIME_UNITS = [[86400, 'd'], [3600, 'h'], [60, 'min'], [1, 's'], [0.001, 'ms']];
const timeUnit = seconds => TIME_UNITS.find(([size]) => seconds >= (size > 1 ? 3 : 0.1) * size) ?? TIME_UNITS.at(-1);

// "45 s", "3 min 20 s", "5 h 12 min".
function duration(seconds) {
  const unit = TIME_UNITS.indexOf(timeUnit(seconds || 1));
  const [[size, name], [part, partName] = []] = TIME_UNITS.slice(unit);
  if (size <= 1) return `${number(seconds / size, 3)} ${name}`;
  const parts = Math.round(seconds / part), each = size / part;
  return `${Math.floor(parts / each)} ${name}${parts % each > 0 ? ` ${parts % each} ${partName}` : ''}`;
}

// Ticks at the multiples of the first spacing that leaves each about this many pixels.
function spacedTicks(spacings, pixels) {
  return scale => {
    const wanted = (scale.max - scale.min) * pixels / Math.max(scale.chart.width - 70, pixels);
    const spacing = spacings(wanted).find(size => size >= wanted) ?? wanted;
    const first = Math.ceil(scale.min / spacing);
    const length = spacing > 0 ? Math.floor(scale.max / spacing + 1e-9) - first + 1 : 0;
    scale.ticks = Array.from({length}, (_, k) => ({value: (first + k) * spacing}));
  };
}

const decimal = wanted => [1, 2, 5, 10].map(k => k * 10 ** Math.floor(Math.log10(wanted)));

// Each kind of x axis gives, for the span that a chart covers, its options and a name for a point.
const stepAxis = title => () => ({
  title, name: x => `${title} ${count(x)}`,
  afterBuildTicks: spacedTicks(wanted => decimal(Math.max(wanted, 1)), 60), label: count,
});

// Charts of parts of one run keep the unit of its whole `length`.
const durationAxis = (title, length) => (low, high) => {
  const [size, unit] = timeUnit(length ?? high - low);
  return {
    title: `${title}, ${unit}`, name: x => `${number(x / size, 6)} ${unit}`,
    afterBuildTicks: spacedTicks(wanted => decimal(wanted / size).map(k => k * size), 55),
    label: x => number(x / size, 9),
  };
};

// Of seconds since 1970, on a clock that is already in the zone to be shown.
const stamp = x => new Date(1000 * x).toISOString().replace('T', ' ').slice(0, 19);
const CLOCK_SPACINGS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200,
                        ...[1, 2, 7, 14, 28, 91, 364].map(days => 86400 * days)];
const clockAxis = (low, high) => {
  const days = [...new Set([low, high].map(x => stamp(x).slice(0, 10)))];
  return {
    title: days.join(' to '), name: stamp, afterBuildTicks: spacedTicks(() => CLOCK_SPACINGS, 66),
    label: (x, k, all) => {
      if (x % 86400 === 0) return stamp(x).slice(5, 10);
      return stamp(x).slice(11, all.some(tick => tick.value % 60 !== 0) ? 19 : 16);
    },
  };
};

const valueAxis = title => () => ({title, name: String, label: x => number(x, 9)});

// `caption` is a title, or a title and a line under it. A point's y of null breaks its line.
function plot(parent, caption, datasets, {axis, x = {}, y = {}, legend = false, plugins = [], height}) {
  const figure = add(parent, 'figure');
  const [heading, detail] = [caption].flat();
  const text = add(figure, 'figcaption', heading);
  if (detail) add(text, 'span', detail);
  const xs = datasets.flatMap(set => set.data.map(point => point.x));
  const span = {min: least(xs), max: greatest(xs), ...x};
  if (!(span.max > span.min)) Object.assign(span, isFinite(span.min) ? {max: span.min + 1} : {min: 0, max: 1});
  const {title, name, label, afterBuildTicks} = axis(span.min, span.max);
  const callback = (value, k, all) => number(Math.abs(value) < 1e-9 * Math.abs(all.at(-1).value) ? 0 : value, 9);
  const scale = (ticks, extra) => ({type: 'linear', grid: {color: '#e9edf2'},
                                    ticks: {maxRotation: 0, includeBounds: false, ...ticks}, ...extra});
  const box = add(figure, 'div', '', 'plot');
  if (height) box.style.height = `${height}px`;
  new Chart(add(box, 'canvas'), {
    type: 'line', data: {datasets}, plugins,
    options: {
      animation: false, maintainAspectRatio: false,
      interaction: {mode: 'nearest', axis: 'x', intersect: false},
      scales: {
        x: scale({callback: label}, {afterBuildTicks, title: {display: true, text: title, padding: 0}, ...span}),
        y: scale({callback, maxTicksLimit: 7}, {afterFit: fit => { fit.width = Math.max(fit.width, 52); }, ...y}),
      },
      plugins: {
        legend: {display: legend, position: 'bottom', labels: {boxWidth: 18, boxHeight: 1}},
        tooltip: {enabled: plugins.length === 0, filter: item => item.raw.y !== null, callbacks: {
          title: items => items.length > 0 ? name(items[0].raw.x) : '',
          label: item => `${item.dataset.label}: ${number(item.raw.y, 6)}`}},
      },
    },
  });
  return figure;
}

// Each row has its x. One that is marked `gap` is not joined to the row before it.
function line(label, rows, value, color, extra = {}) {
  const data = rows.flatMap((row, k) => {
    const y = value(row, k);
    return [...(row.gap ? [{x: row.x, y: null}] : []), {x: row.x, y: Number.isFinite(y) ? y : null}];
  });
  const alone = ({dataIndex: k}) => (data[k - 1]?.y ?? data[k + 1]?.y ?? null) === null ? 1.5 : 0;
  return {label, data, borderColor: color, backgroundColor: color, borderWidth: 1.4,
          pointRadius: extra.borderWidth === 0 ? 0 : alone, ...extra};
}

const band = (labels, rows, lower, upper, color) => [
  line(labels[1], rows, upper, `${color}38`, {borderWidth: 0, fill: '+1'}),
  line(labels[0], rows, lower, `${color}38`, {borderWidth: 0}),
];

const level = (label, rows, y, color, style) => line(label, [{x: rows[0].x}, {x: rows.at(-1).x}], () => y, color, style);

const DECADES = {type: 'logarithmic', ticks: {callback: v => Math.abs(Math.log10(v) - Math.round(Math.log10(v))) < 1e-9 ? number(v) : null}};

// The y axis that just holds these values.
function holding(values) {
  const low = least(values), high = greatest(values);
  return high > low ? {min: low - (high - low) / 20, max: high + (high - low) / 20} : {};
}

function shade(palette, share) {
  const place = Math.min(Math.max(share || 0, 0), 1) * (palette.length - 1);
  const k = Math.min(Math.floor(place), palette.length - 2);
  return `rgb(${palette[k].map((part, c) => Math.round(part + (place - k) * (palette[k + 1][c] - part)))})`;
}
