"""The docks and map tools. They ask the engine for the same jobs as the Processing tools."""
