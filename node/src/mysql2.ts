/**
 * Options for `mysql2`'s `createConnection` or `createPool` that keep values exact. With its defaults, 19-digit ids
 * collide, and a DATE becomes a `Date` that is the day before in other zones. With these, BIGINTs are BigInts, and
 * decimals, days, times and JSON are strings as the server prints them.
 *
 * @example
 * const connection = mysql.createConnection({ host, user, password, database, ...mysql2Options });
 */
export const mysql2Options = Object.freeze({
  supportBigNumbers: true,
  bigNumberStrings: true,
  decimalNumbers: false,
  dateStrings: true,
  jsonStrings: true,
  // As strings, BIGINTs would make a string column, in which 10 sorts before 9.
  typeCast(field: { type: string }, next: () => unknown): unknown {
    const value = next();
    return field.type === "LONGLONG" && typeof value === "string" ? BigInt(value) : value;
  },
});
