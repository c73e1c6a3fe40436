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

  // The cell of `row` in the column that has `meaning`.
  meant(row, meaning) {
    return this.cell(row, this.placeOf(meaning));
  }

  get totalRow() {
    return this.hasTotal ? this.length + this.hasOther : null;
  }

  // The sum of the numbers in some rows of a column, which is exact for one row.
  sum(rows, place) {
    const values = rows.map((row) => this.cell(row, place)).filter(isNumber);
    return values.length > 1 ? values.reduce((sum, value) => sum + Number(value), 0) : (values[0] ?? null);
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

const trend = (value) => (!isNumber(value) ? "" : value > 0 ? "rise" : value < 0 ? "fall" : "");

function show(value, kind) {
  if (value === null) return "–";
  return isNumber(value) ? (FORMATS[kind] ?? String)(value) : value;
}
