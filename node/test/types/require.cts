// Compiled by package.test.mjs, and never run.
import { Table, type Row } from "lalian";

export const rows: Promise<Row[]> = Table.memory({ key: ["id"] }).current();
