import { after } from "next/server";
import { createApp } from "../../../../web.js";

export const POST = createApp({ waitUntil: after });
