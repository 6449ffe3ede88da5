// The lines of a plan's picture. Each step has a row, and tracks run down from a step to those that come after it.

// For each step, in columns: its `dot`, the tracks that come `from` above into it, the one that it leads `to`, and those
// that run `through` its row. Steps with the same followers share one track, so a wide plan stays narrow.
export function layOut(steps) {
  const tracks = []; // By column: the rows that the track leads to, or null.
  const free = (taken) => [...tracks, null, null].findIndex((track, column) => !track && column !== taken);
  const followersOf = steps.map(({ id }, row) => [...steps.keys()].filter((later) => later > row && steps[later].after.includes(id)));
  return followersOf.map((followers, row) => {
    const isSame = (rows) => String(rows) === String(followers), columns = [...tracks.keys()];
    const from = columns.filter((column) => tracks[column]?.includes(row));
    const shared = tracks.findIndex(isSame), beside = free();
    for (const column of from) if (tracks[column].at(-1) === row) tracks[column] = null;
    const through = columns.filter((column) => tracks[column]);
    if (shared >= 0) return { dot: beside, from, to: shared, through };
    const dot = free();
    if (!followers.length) return { dot, from, to: null, through };
    // A track that further steps will join lies beside their dots, or they would look like a chain.
    const to = followersOf.slice(row + 1).some(isSame) ? free(dot) : dot;
    tracks[to] = followers;
    return { dot, from, to, through };
  });
}

export const widthOf = (rows) => 1 + Math.max(...rows.flatMap(({ dot, to, through }) => [dot, to ?? 0, ...through]));

// An SVG path, in a box that is 2 high and has a width of 1 for each column.
export const pathOf = ({ dot, from, to, through }) =>
  [
    ...through.map((column) => `M${column} 0V2`),
    ...from.map((column) => `M${column} 0Q${column} 1 ${dot} 1`),
    to === null ? "" : `M${dot} 1Q${to} 1 ${to} 2`,
  ].join("");
