// The folder that holds node_modules. Next would otherwise pick the outermost one with a lockfile.
export default { turbopack: { root: process.env.RUNTIMES_FOLDER } };
