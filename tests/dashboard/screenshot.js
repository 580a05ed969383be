// Makes the README's picture of a running `flott demo`: node tests/dashboard/screenshot.js URL FILE [dark]

import { launch } from "./chromium.js";

const [url, path, colorScheme = "light"] = process.argv.slice(2);
const browser = await launch();
const page = await browser.newPage({ viewport: { width: 1440, height: 900 }, deviceScaleFactor: 1.5, colorScheme });
await page.goto(url);
await page.fill("#event", '{"amount": 1250, "country": "DE", "ship_to": "NG", "category": "books", "channel": "app"}');
await page.click("text='Try'");
await page.waitForSelector("#trials li");
await page.waitForSelector("#rules .bad");
await page.screenshot({ path, fullPage: true });
await browser.close();
