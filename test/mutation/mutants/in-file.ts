/**
 * A mutant replaces `find`, which must occur exactly once in the file, with `put`. It may name the file of
 * test/core to run ahead of the rest as `tryFirst`, which only saves time. One elsewhere is "folder/name".
 */
export const inFile = (file, mutants) => mutants.map((mutant) => ({ file, ...mutant }));
