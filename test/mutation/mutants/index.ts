import { CLIENT_MUTANTS } from "./client.js";
import { LEASE_MUTANTS } from "./lease.js";
import { QUEUE_MUTANTS } from "./queue.js";
import { SCRIPT_MUTANTS } from "./scripts.js";

export const MUTANTS = [...QUEUE_MUTANTS, ...SCRIPT_MUTANTS, ...LEASE_MUTANTS, ...CLIENT_MUTANTS];
