// Reading the report's blocks, and showing its values.

const blockText = (id) => document.getElementById(id).textContent;
const report = JSON.parse(blockText("report"));
const sources = new Map(report.sources.map((source, number) => [source.file, { ...source, number }]));

function unpack(cell) {
  if (Array.isArray(cell)) return report.texts[cell[0]];
  return typeof cell === "string" ? BigInt(cell) : cell;
}

// A table's rows are numbers. Its cells stay in one flat list, so that a large one costs no objects.
class Table {
  constructor(shape, readCells, { runtime = null, readInner = null } = {}) {
    Object.assign(this, shape);
    this.runtime = runtime;
    this.cells = lazy(readCells);
    this.innerLines = readInner && lazy(readInner);
  }

  get length() {
    return this.columns.length && this.cells().length / this.columns.length - this.hasOther - this.hasTotal;
  }

  get rows() {
    return Array.from({ length: this.length }, (_, row) => row);
  }

  placeOf(meaning) {
    return this.columns.findIndex((column) => column.meaning === meaning);
  }

  cell(row, place) {
    return place < 0 ? null : unpack(this.cells()[row * this.columns.length + place]);
  }

  inner(row) {
    const open = ([shape, cells]) => new Table(report.shapes[shape], () => cells, { runtime: this.runtime });
    return this.innerLines ? JSON.parse(this.innerLines()[row]).map(open) : [];
  }
}

const tables = report.tables.map(({ shape, runtime, opens }, number) => {
  const readInner = opens ? () => blockText(`inner-${number}`).split("\n") : null;
  return new Table(report.shapes[shape], () => JSON.parse(blockText(`rows-${number}`)), {
    runtime,
    readInner,
  });
});

const isNumber = (value) => typeof value === "number" || typeof value === "bigint";
const magnitude = (value) => (isNumber(value) ? Math.abs(Number(value)) : 0);

const numberFormat = (options) => new Intl.NumberFormat("en-US", options).format;
const significant = {
  maximumSignificantDigits: 3,
  maximumFractionDigits: 0,
  roundingPriority: "morePrecision",
};
const percent = (digits) => ({
  style: "percent",
  minimumFractionDigits: digits,
  maximumFractionDigits: digits,
});
const FORMATS = {
  number: numberFormat(significant),
  delta: numberFormat({ ...significant, signDisplay: "exceptZero" }),
  percent: numberFormat(percent(1)),
  stacked: numberFormat(percent(1)),
  change: numberFormat({ ...percent(2), signDisplay: "exceptZero" }),
};

function show(value, kind) {
  if (value === null) return "–";
  return isNumber(value) ? (FORMATS[kind] ?? String)(value) : value;
}
