dependencies: [plain]
