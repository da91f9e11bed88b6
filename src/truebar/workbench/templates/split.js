byId("evidence").append(drawSteps(JSON.parse(byId("data").textContent)));
