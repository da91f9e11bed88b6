byId("story").append(drawSteps(JSON.parse(byId("data").textContent)));
